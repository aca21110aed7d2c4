// All functions of the selection.
import {element, searchBox} from "../../../../query/report/components/dom.js";
import {flameTree, nodesUnder} from "../../../../query/report/components/flame_graph.js";
import {sum} from "../../../../query/report/components/format.js";
import {FunctionTable, costColumns} from "../../../../query/report/components/function_table.js";
import {askOnce} from "../ask.js";
import {adjust, go, selectedRange, state, watch} from "../state.js";
import {hasClock} from "../trace.js";
import {costsOf, estimateUntil} from "./parts.js";

/** @typedef {import("./parts.js").Costs} Costs */

const table = new FunctionTable({
  page: 100,
  choose: row => go({function: row.name, bucket: "", pane: "function"}),
  sorted: sort => go({sort}),
});
const filter = searchBox("Filter functions", text => adjust({filter: text}));

function draw() {
  filter.value = table.filter = state.filter;
  table.order = table.columns.find(({key}) => key === state.sort)?.key ?? "self";
  table.draw();
}
watch(["filter"], draw);
watch(["sort"], () => table.order !== state.sort && draw());

/** @param {Costs[]} rows */
function show(rows) {
  table.rows = rows;
  table.columns = costColumns(sum(rows.map(row => row.self)), hasClock);
  draw();
}

/**
 * A function's total counts once, however often it is on a stack.
 * @param {import("../ask.js").Row[]} rows of `estimate`
 */
function estimatedCosts(rows) {
  /** @type {Map<string, Costs>} */
  const costs = new Map();
  for (const node of nodesUnder(flameTree(rows.map(costsOf)))) {
    const key = `${node.module}\n${node.name}`;
    const all = costs.get(key) ?? {...node, self: 0, total: 0, selfTime: 0, totalTime: 0};
    let outer = node.parent;
    while (outer && outer.name !== node.name) outer = outer.parent;
    costs.set(key, {...all, self: all.self + node.self, selfTime: all.selfTime + node.selfTime,
                    ...!outer && {total: all.total + node.total, totalTime: all.totalTime + node.totalTime}});
  }
  return [...costs.values()];
}

/** @type {import("./parts.js").Pane} */
export const functionsPane = {
  title: "Functions",
  element: element("div.pane", element("div.tools", filter, element("span.muted", "Self and Total are shares of the instructions.")),
                   element("div.scrolls", table.element)),
  keys: ["from", "to"],
  async fill(job) {
    const range = selectedRange();
    const answer = await estimateUntil(job, range, rows => show(estimatedCosts(rows)), askOnce("functions", range, job.signal));
    show(job.offer("Functions", answer).rows.map(costsOf));
  },
};
