// The table of functions; a row opens to its histogram, slowest calls and commands.
import {commandLine} from "../components/command_line.js";
import {button, byId, element, searchBox, withAttributes} from "../components/dom.js";
import {count, counted, duration, measuredTime} from "../components/format.js";
import {FunctionTable, costColumns} from "../components/function_table.js";
import {histogram, histogramBars} from "../components/histogram.js";
import {command, explainCommand, functionCommands, offer, rangeCommands} from "./commands.js";
import {allFunctions, data, measured} from "./data.js";

/** @typedef {import("./data.js").Item} Item */
/** @typedef {import("./data.js").Listed} Listed */

const measure = data.timed ? "time" : "instructions", step = data.resolution ?? 0;

/** @param {number} ns */
const time = ns => measuredTime(ns, step);

/** @param {{buckets: number[][]}} latencies */
const bucketsOf = ({buckets}) => buckets.map(([from, below, calls]) => ({from, below, count: calls}));

/**
 * @param {string} heading
 * @param {string} key
 */
function latencyColumn(heading, key) {
  /** @param {Listed} row */
  function cell(row) {
    const value = measured.get(row.id)?.[measure][key] ?? null;
    return element("td", value === null ? "–" : data.timed ? time(value) : count(value));
  }
  return {heading, cell, minor: true};
}

/**
 * @param {Item} row
 * @param {Item} call
 */
function slowCall(row, call) {
  const link = button(".link", () => offer(link, `Call at ${call.from}`, [
    ...explainCommand("Why it is slow", row, call.from), ["Its calls in order", command("tree", call.from)],
    ...rangeCommands(["--from", call.from, "--to", call.to]).slice(1)]), call.from);
  return element("div.call", link, element("span", data.timed && time(call.ns)),
                 element("span.muted", `${count(call.instructions)} instr.`));
}

/** @param {Item} row */
function latencyPanels(row) {
  /**
   * @param {string} by
   * @param {string} title
   */
  const panel = (by, title) => element("div", element("h3", title), histogram(bucketsOf(row[by]), by));
  const cut = row.incomplete ? `; a gap or an end of the trace cuts ${count(row.incomplete)} more` : "";
  return [row.measured && element(
            "div.panels", data.timed && panel("time", "Calls by duration"), panel("instructions", "Calls by instructions"),
            element("div", element("h3", "Slowest calls"), ...row.slowest.map((/** @type {Item} */ call) => slowCall(row, call)))),
          element("p.muted", counted(row.measured, "complete call"), cut, ".", row.measured && " Bar heights are on a log scale.")];
}

/**
 * @param {Listed} row
 * @param {HTMLElement} line
 */
function toggleDetails(row, line) {
  const opens = line.getAttribute("aria-expanded") !== "true", latencies = measured.get(row.id);
  line.setAttribute("aria-expanded", String(opens));
  if (!opens) return line.nextElementSibling?.remove();
  const content = element(
    "div",
    ...latencies ? latencyPanels(latencies) : [element("p.muted", `Only the top ${data.top_count} of each cost have latencies here.`)],
    ...functionCommands(row).map(each => commandLine(...each)));
  line.after(element("tr.details", withAttributes(element("td", content), {colspan: table.columns.length})));
}

/** @type {FunctionTable<Listed>} */
const table = new FunctionTable({page: 15, choose: toggleDetails});
table.rows = allFunctions;
table.columns = [
  ...costColumns(data.instructions, data.timed),
  latencyColumn("Median", "median"), latencyColumn("p99", "p99"), latencyColumn("Max", "max"),
  {heading: "Latency", minor: true,
   cell: row => element("td.spark", histogramBars(bucketsOf(measured.get(row.id)?.[measure] ?? {buckets: []}), measure))}];

byId("functions-heading").append(searchBox("Filter functions", text => {
  table.filter = text;
  table.draw();
}));
byId("functions-hint").textContent = [
  "Self and Total are shares of the instructions.",
  !data.timed ? "Latencies are in instructions." : step && `A latency can be off by ${duration(step)}, the clock's resolution.`,
  allFunctions.length < data.function_count && `The ${count(data.function_count - allFunctions.length)} lightest are left out.`,
].filter(Boolean).join(" ");
byId("function-table").append(table.element);
table.draw();
/** @type {HTMLElement | null} */ (table.body.firstElementChild)?.click();
