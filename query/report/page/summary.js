// The heading, the figures, what the trace lacks, and the notes.
import {followTheme} from "../components/colours.js";
import {button, byId, element} from "../components/dom.js";
import {compact, count, counted, duration, percent, scaled, sum} from "../components/format.js";
import {command, offer, rangeCommands, wholeRange} from "./commands.js";
import {data} from "./data.js";

/** @typedef {import("./commands.js").Command} Command */
/** @typedef {import("../components/dom.js").Child} Child */

followTheme(byId("theme"));

const {origin} = data;
/** @type {Record<string, string>} */
const protocols = {intel_pt: "Intel PT", coresight: "Arm CoreSight"};
document.title = `${data.store} – tracedb report`;
byId("title").textContent = data.store;
byId("origin").textContent = [
  wholeRange.join(" "), protocols[origin.protocol] ?? origin.protocol,
  origin.cpu, origin.host, origin.kernel, origin.command,
].filter(Boolean).join("  ·  ");
byId("footer").textContent = `Made by tracedb ${data.version}` +
  (origin.input_name ? ` from ${origin.input_name}` : "") +
  (origin.trace_bytes ? `, with ${scaled(origin.trace_bytes, ["B", "kB", "MB", "GB"])} of trace` : "");

/** @type {Command} */
const listErrors = ["Every gap", command("errors", ...wholeRange)];
/** @type {Command} */
const showInfo = ["About the store", command("info")];
/** @type {(label: string, value: string, detail: Child, commands: Command[], tone?: string) => HTMLElement} */
const figure = (label, value, detail, commands, tone = "") =>
  button(".figure", pressed => offer(pressed, label, commands), element("span.muted", label),
         element("b" + tone, value), element("span.muted", detail));
const busiest = data.lanes[0];
const whole = !data.gap_count && origin.finished;

byId("figures").append(
  figure("Instructions", compact(data.instructions), count(data.instructions),
         rangeCommands(wholeRange)),
  data.duration === null
    ? figure("Duration", "No clock", "costs are in instructions", [showInfo])
    : figure("Duration", duration(data.duration),
             data.resolution === null ? "" : `resolution ${duration(data.resolution)}`, [showInfo]),
  figure("Threads", count(data.thread_count),
         data.thread_count > 1 ? `${percent(sum(busiest.instructions), data.instructions)} in the busiest`
                               : busiest?.name,
         [["Every thread", command("threads")]]),
  figure("Functions", count(data.function_count), counted(data.call_count, "call"),
         [["Every function", command("functions", ...wholeRange)]]),
  figure("Completeness", whole ? "No gaps" : data.gap_count ? counted(data.gap_count, "gap") : "Partial",
         whole ? "all that was traced is decoded" : "no figure counts what is missing",
         [listErrors, showInfo], whole ? ".good" : ".bad"));

/** @type {(position: string, title: string) => HTMLElement} */
const positionLink = (position, title) => button(".link", pressed => offer(pressed, title, [
  ["Call stack", command("stack", position)],
  ["What led here", command("insns", "--to", position, "--reverse", "--count", "40")],
  ["What followed", command("insns", "--from", position, "--count", "40")],
]), position);

/** @type {(label: Child, ...content: Child[]) => HTMLElement} */
const entry = (label, ...content) => element("div.entry", label, element("div", ...content));
/** @type {(shown: number, all: number, lister: Command) => Child} */
const more = (shown, all, lister) => all > shown &&
  element("div", button(".link", pressed => offer(pressed, "All of them", [lister]), `and ${count(all - shown)} more`));
/** @type {(summary: string, ...content: Child[]) => HTMLElement} */
const foldable = (summary, ...content) => element("details", element("summary", summary), ...content);

/** @type {Record<string, string>} */
const causes = {
  overflow: "The processor made trace faster than it could write it.",
  lost_data: "A trace buffer filled up before it was saved.",
  lost_records: "Side-band records were lost, so mappings and threads are in doubt.",
  missing_code: "Execution reached code that the indexer had no copy of.",
  bad_packet: "The trace holds bytes that are no packet.",
  mismatch: "The trace does not fit the code.",
  endless_loop: "Decoding made no progress.",
  truncated: "The recording is cut short.",
  no_sync: "The decoder had to find its place in the trace.",
  trace_on: "Tracing was off, or filtered out, for a while.",
  unknown_path: "Instructions ran whose path was not traced.",
  decoder_crash: "A decoding library crashed on this piece.",
};

const problems = Object.entries(data.gap_kinds).map(([kind, all]) => {
  const gaps = data.gaps.filter(gap => gap.kind === kind);
  return entry(element("b", `${count(all)} × ${kind}`), foldable(
    causes[kind] ?? kind,
    ...gaps.map(gap => element("div", positionLink(gap.position, `Gap at ${gap.position}`),
                               element("span.muted", gap.message))),
    more(gaps.length, all, listErrors)));
});
/** @type {(label: string, summary: string, lines: string[], all: number) => unknown} */
const addList = (label, summary, lines, all) => all && problems.push(entry(
  element("b", label),
  foldable(summary, ...lines.map(line => element("div.mono", line)), more(lines.length, all, showInfo))));

if (!origin.finished) {
  problems.unshift(entry(element("b", "Partial store"), "Indexing had not finished."));
}
addList(counted(data.missing_count, "missing file"), "Code in these could not be decoded.",
        data.missing, data.missing_count);
addList(counted(data.warning_count, "warning"), "The indexer reported these about the recording.",
        data.warnings, data.warning_count);
byId("problems").append(...problems);
byId("completeness").hidden = !problems.length;

byId("note-list").append(
  ...data.notes.map(note => entry(positionLink(note.position, `Note at ${note.position}`),
                                  element("span.note", note.text + (note.cut ? "…" : "")))),
  more(data.notes.length, data.note_count, ["Every note", command("sql", "SELECT * FROM notes")]) || "",
  data.note_count ? "" : element("p.muted", "None. ", element("code", "tracedb note"),
                                 " attaches a comment to a position."));
