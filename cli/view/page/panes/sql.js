// SQL on the store, with links in its results.
import {button, element, fill, withAttributes} from "../../../../query/report/components/dom.js";
import {counted} from "../../../../query/report/components/format.js";
import {functionLink, positionLink} from "../actions.js";
import {ask, latestOnly} from "../ask.js";
import {go, state} from "../state.js";
import {parsePosition, threadOf} from "../trace.js";
import {dataTable, hint} from "./parts.js";

const MOST_ROWS = 1000;
const EXAMPLE = "SELECT thread_id, insn_index, function, instructions, duration_ns\nFROM calls ORDER BY instructions DESC LIMIT 20";

/**
 * A position is text such as 4711:250000, or an index beside a thread.
 * @param {import("../ask.js").Row} row
 * @param {string} key
 */
function cell(row, key) {
  const value = row[key], thread = threadOf(row.thread_id ?? String(row.thread));
  if (value === null) return element("span.muted", "null");
  if (typeof value === "string" && parsePosition(value)) return positionLink(value);
  if (thread?.instructions && Number.isInteger(value) && /(^|_)index$/.test(key)) {
    return positionLink(`${thread.thread}:${value}`, String(value));
  }
  return ["function", "caller"].includes(key) && typeof value === "string" ? functionLink(value) : String(value);
}

const box = withAttributes(document.createElement("textarea"), {"aria-label": "SQL", spellcheck: false, rows: 3});
const results = element("div.scrolls"), nextQuery = latestOnly();
const stop = button(".plain", () => {
  nextQuery();
  fill(results, hint("Stopped."));
}, "Stop");
let runs = 0;

function run() {
  runs++;
  if (box.value === state.sql) dispatchEvent(new Event("paneoutdated"));
  else go({sql: box.value});
}

box.addEventListener("keydown", event => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run());

/** @type {import("./parts.js").Pane} */
export const sqlPane = {
  title: "SQL",
  element: element("div.pane", element("div.tools.query", box, button(".plain.run", run, "Run"), stop), results),
  keys: ["sql"],
  identity: () => `${runs} ${state.sql}`,
  async fill(job) {
    const signal = AbortSignal.any([nextQuery(), job.signal]);
    box.value = state.sql || EXAMPLE;
    stop.disabled = !state.sql;
    fill(results, hint(state.sql ? "Running…" : "Ctrl+Enter runs the query. It can read this store, and nothing else."));
    if (!state.sql) return;
    try {
      const {rows, truncated} = job.offer("SQL", await ask("sql", {query: state.sql, "max-rows": MOST_ROWS}, signal));
      const keys = [...new Set(rows.flatMap(Object.keys))];
      fill(results, dataTable(keys.map(key => (rows.some(row => typeof row[key] === "number") ? ">" : " ") + key),
                              rows.map(row => keys.map(key => key in row && cell(row, key)))),
           hint(truncated ? "The first " : "", counted(rows.length, "row")));
    } catch (failure) {
      if (!signal.aborted) fill(results);
      throw failure;
    } finally {
      stop.disabled ||= !job.signal.aborted;
    }
  },
};
