// One function: how long its calls took, its callers and callees, and its source.
import {element, fill, nameLabel} from "../../../../query/report/components/dom.js";
import {compact, count, counted, duration, measuredTime, percent, sum} from "../../../../query/report/components/format.js";
import {histogram} from "../../../../query/report/components/histogram.js";
import {callLink, functionLink, tellFailure} from "../actions.js";
import {askOnce, latestOnly, sqlText} from "../ask.js";
import {go, selectedRange, state, watch} from "../state.js";
import {hasClock, info, positionOf} from "../trace.js";
import {dataTable, hint, part, sourceText} from "./parts.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("./parts.js").Job} Job */

const MOST_CALLS = 100, MOST_INSTRUCTIONS = 3000;

/** A selected call is seen among all others. */
const range = () => state.depth ? {from: "", to: ""} : selectedRange();
const about = () => ({function: state.function, ...range()});

/** @param {number} ns */
const time = ns => measuredTime(ns, info.time_resolution_ns);

/** @param {Row[]} calls */
const callTable = calls => dataTable(
  ["Call", ">Duration", ">Instructions", "*Caller"],
  calls.map(call => [callLink(positionOf(call), state.function), call.duration_ns === null ? "–" : time(call.duration_ns),
                     count(call.instructions), functionLink(call.caller)]));

/**
 * @param {string} measure
 * @param {number} from
 * @param {number} below
 */
function bucketQuery(measure, from, below) {
  const [least, length] = measure === "time" ? ["min_duration", "duration_ns"] : ["min_instructions", "instructions"];
  const ends = Object.entries(range()).filter(([, text]) => text).map(([end, text]) => ` AND ${end}_position = ${sqlText(text)}`);
  return `SELECT thread, "index", duration_ns, instructions, caller FROM calls_of(${sqlText(state.function)}) ` +
    `WHERE ${least} = ${from} AND ${length} < ${below} AND complete${ends.join("")} LIMIT ${MOST_CALLS}`;
}

let showBucket = () => {};
watch(["bucket"], () => showBucket());

/** @param {Job} job */
async function latencies(job) {
  const [row] = job.offer("Latency", await askOnce("latency", {...about(), slowest: 10}, job.signal)).rows;
  const cut = row.incomplete ? `A gap or an end of the trace cuts ${counted(row.incomplete, "call")}, which this leaves out.` : "";
  if (!row.count) return [hint("It has no complete call here. ", cut)];
  const {measure} = row, [unit, text] = measure === "time" ? ["ns", duration] : ["instructions", compact];
  /** @type {import("../../../../query/report/components/histogram.js").Bucket[]} */
  const buckets = row.histogram;
  /** @param {typeof buckets[0]} bucket */
  const keyOf = bucket => `${bucket.from}~${bucket.below}`;
  const chart = histogram(buckets, measure, bucket => go({bucket: keyOf(bucket) === state.bucket ? "" : keyOf(bucket)}));
  const calls = element("div.bucket-calls"), nextBucket = latestOnly();

  async function listCalls() {
    const chosen = buckets.find(bucket => keyOf(bucket) === state.bucket), signal = AbortSignal.any([nextBucket(), job.signal]);
    chart.querySelectorAll(".bars > *").forEach((bar, at) => bar.setAttribute("aria-pressed", String(buckets[at] === chosen)));
    if (!chosen) return fill(calls, element("h3", "The slowest calls; a bar lists its own"), callTable(row.slowest));
    const title = element("h3", `${chosen.count > MOST_CALLS ? `The first ${MOST_CALLS} of ` : ""}` +
                                `${counted(chosen.count, "call")} from ${text(chosen.from)}, below ${text(chosen.below)}`);
    fill(calls, title, hint("Reading…"));
    const answer = await askOnce("sql", {query: bucketQuery(measure, chosen.from, chosen.below)}, signal);
    fill(calls, title, callTable(job.offer("The bar's calls", {...answer, notices: []}).rows));
  }
  showBucket = () => void listCalls().catch(tellFailure);
  showBucket();
  const figures = ["min", "median", "p90", "p99", "max"].map(name =>
    element("div", element("span.muted", name), element("b", (unit === "ns" ? time : compact)(row[`${name}_${unit}`]))));
  return [element("div.figures", ...figures), chart, cut && element("p.muted", cut), calls];
}

/**
 * @param {Job} job
 * @param {"callers" | "callees"} question
 */
async function neighbours(job, question) {
  const {rows} = job.offer(question === "callers" ? "Callers" : "Callees", await askOnce(question, about(), job.signal));
  const all = sum(rows.map(row => row.total_instructions));
  return [rows.length ? dataTable(["*Function", ">Calls", ">Instr."], rows.slice(0, 200).map(row =>
    [functionLink(row.function), count(row.calls), percent(row.total_instructions, all)])) : hint("None."),
  rows.length > 200 && hint(`And ${count(rows.length - 200)} more.`)];
}

/** @param {Job} job */
async function source(job) {
  const {rows} = job.offer("Source", await askOnce("annotate", about(), job.signal));
  const most = rows.reduce((high, row) => Math.max(high, row.count), 1);
  const lines = rows.slice(0, MOST_INSTRUCTIONS).flatMap((row, at) => {
    const runs = element("td.number.heat", count(row.count));
    runs.style.setProperty("--share", String(row.count / most));
    const taken = row.taken === null ? "" : `  taken ${percent(row.taken, row.count)}`;
    const instruction = element("tr.assembly", runs, element("td", row.offset), element("td", row.disassembly, element("i", taken)));
    if (!row.file || (at && sourceText(rows[at - 1]) === sourceText(row))) return [instruction];
    return [element(row.hot ? "tr.source.hot" : "tr.source", element("td.number", percent(row.line_share ?? 0, 1)),
                    element("td", sourceText(row)), element("td", row.text?.trim())), instruction];
  });
  return [element("table.listing", element("tbody", ...lines)),
          rows.length > MOST_INSTRUCTIONS && hint(`And ${count(rows.length - MOST_INSTRUCTIONS)} more instructions.`)];
}

/** @param {Job} job */
async function summary(job) {
  const rows = (await askOnce("functions", range(), job.signal)).rows.filter(row => row.function === state.function);
  /** @param {string} key */
  const all = key => sum(rows.map(row => row[key] ?? 0));
  return [counted(all("entries"), "call"),
          `${compact(all("self_instructions"))} instr. self, ${compact(all("total_instructions"))} total`,
          hasClock && `${duration(all("self_ns"))} self, ${duration(all("total_ns"))} total`,
          rows.length > 1 && `${rows.length} functions have this name`,
          range().from ? "in the selection" : "in the whole trace"].filter(Boolean).join(" · ");
}

const root = element("div.pane");

/** @type {import("./parts.js").Pane} */
export const functionPane = {
  title: "Function",
  element: root,
  keys: ["function", "from", "to", "depth"],
  identity: () => JSON.stringify(about()),
  async fill(job) {
    showBucket = () => {};
    if (!state.function) return fill(root, hint("Choose a function in the flame graph or the table, or select a call."));
    const costs = element("span.muted");
    const parts = [part("Calls", latencies(job)), part("Callers", neighbours(job, "callers")),
                   part("Callees", neighbours(job, "callees")), part("Source", source(job))];
    const [calls, callers, callees, lines] = parts.map(each => each.element);
    fill(root, element("div.tools", element("h2", nameLabel(state.function)), costs),
         element("div.columns.of-function", calls, element("div.stacked", callers, callees), lines));
    await Promise.all([...parts.map(each => each.done), summary(job).then(text => costs.textContent = text)]);
  },
};
