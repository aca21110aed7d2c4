// The stack, the lines and the instructions at the cursor.
import {button, element, fill, nameLabel, withAttributes} from "../../../../query/report/components/dom.js";
import {timeText} from "../../../../query/report/components/format.js";
import {act, changesForCall, changesForPosition, stepCursor} from "../actions.js";
import {ask, askOnce} from "../ask.js";
import {state} from "../state.js";
import {lastIndex, parsePosition, positionOf} from "../trace.js";
import {noteForm} from "./notes.js";
import {dataTable, hint, part, sourceText} from "./parts.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("./parts.js").Job} Job */
/** @typedef {NonNullable<ReturnType<typeof parsePosition>>} Position */

const BEFORE = 15, AFTER = 35, MOST_FRAMES = 500;
// In code without lines, the next line can be billions of instructions away.
const REACH_FOR_LINES = 100000;

/**
 * @param {Row} row
 * @param {boolean} isCurrent
 * @param {string[]} texts
 */
function listedRow(row, isCurrent, ...texts) {
  const link = button(".link", () => act(signal => changesForPosition(positionOf(row), signal)), String(row.index));
  link.tabIndex = isCurrent ? 0 : -1; // the keys that step reach the others
  const cells = row.event
    ? [withAttributes(element("td", [row.event, row.message].filter(Boolean).join(": ")), {colspan: texts.length})]
    : texts.map(text => element("td", text));
  return element(row.event ? "tr.event" : isCurrent ? "tr.current" : "tr", element("td.number", link), ...cells);
}

/** @param {Job} job */
async function stack(job) {
  const {rows, truncated} = job.offer("Stack", await askOnce("stack", {position: state.at, "max-rows": MOST_FRAMES}, job.signal));
  /** @param {Row} frame */
  const frameLink = frame => frame.kind === "inline" || frame.entry_index === null
    ? element("span.named.muted", nameLabel(frame.function ?? "unknown"))
    : button(".function-link", () => act(async signal => ({
      ...await changesForCall(`${frame.thread}:${frame.entry_index}`, frame.function, signal), at: state.at})),
    nameLabel(frame.function ?? "unknown"));
  return [dataTable(["*Function", "", "Source"], rows.map(frame => [
    withAttributes(frameLink(frame), {title: frame.function ?? ""}),
    frame.kind !== "call" && element("span.muted", frame.exception ?? frame.kind), element("span.muted", sourceText(frame))])),
  truncated && hint("The outer frames are left out.")];
}

/**
 * @param {Job} job
 * @param {Position} at
 */
async function lines(job, {thread, index}) {
  /** @param {number} step */
  const away = step => `${thread.thread}:${Math.max(thread.first_index, Math.min(index + step, lastIndex(thread)))}`;
  const [before, after] = await Promise.all([
    index > thread.first_index ? askOnce("lines", {from: away(-REACH_FOR_LINES), to: away(-1), last: BEFORE}, job.signal) : {rows: []},
    askOnce("lines", {from: away(0), to: away(REACH_FOR_LINES), count: AFTER}, job.signal)]);
  const rows = [...before.rows, ...job.offer("Lines", after).rows];
  const outermost = Math.min(...rows.map(row => row.depth ?? Infinity));
  return [element("table.listing", element("tbody", ...rows.map(row => listedRow(
    row, row.index === index, sourceText(row).replace(/^.+(.{19})$/, "…$1"),
    "  ".repeat(Math.min((row.depth ?? outermost) - outermost, 12)) + (row.text?.trim() ?? row.function ?? "")))))];
}

const time = element("span.muted");

/**
 * @param {Job} job
 * @param {Position} at
 */
async function instructions(job, {thread, index}) {
  const from = `${thread.thread}:${Math.max(thread.first_index, index - BEFORE)}`;
  const {rows} = job.offer("Instructions", await ask("insns", {from, count: BEFORE + AFTER}, job.signal));
  const ns = rows.find(row => row.index === index && !row.event)?.ns ?? null;
  time.textContent = ns === null ? "" : timeText(BigInt(ns));
  return [element("table.listing", element("tbody", ...rows.map(row =>
    listedRow(row, row.index === index, row.ip, row.disassembly ?? row.class))))];
}

const title = element("h2.mono"), columns = element("div.columns");
const tools = element(
  "div.tools", title, time, button(".plain", () => stepCursor(-1), "Step back"), button(".plain", () => stepCursor(1), "Step"),
  element("span.spacer"), noteForm());

/** @type {import("./parts.js").Pane} */
export const positionPane = {
  title: "Position",
  element: element("div.pane", tools, columns),
  keys: ["at"],
  showsNotes: true,
  async fill(job) {
    const at = parsePosition(state.at);
    tools.hidden = !at;
    if (!at) return fill(columns, hint("Click in a lane, or type a position into the search box."));
    const parts = [part("Stack", stack(job)), part("Lines", lines(job, at)), part("Instructions", instructions(job, at))];
    title.textContent = state.at;
    fill(columns, ...parts.map(each => each.element));
    await Promise.all(parts.map(each => each.done));
  },
};
