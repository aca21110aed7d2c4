// The flame graph of the selection.
import {button, choice, element} from "../../../../query/report/components/dom.js";
import {FlameGraph, flameTree} from "../../../../query/report/components/flame_graph.js";
import {sum} from "../../../../query/report/components/format.js";
import {askOnce} from "../ask.js";
import {adjust, go, selectedRange, state, watch} from "../state.js";
import {hasClock} from "../trace.js";
import {changeLegend, changeRemark, loadChanges, paintChange} from "./changes.js";
import {costsOf, estimateUntil} from "./parts.js";

// Lighter stacks are left out, and show as a stripe under their callers.
const LIGHTEST_SHARE = 1e-5;
// Inverting multiplies the paths by their depth, and a tree holds only so many.
const INVERTED_LEVELS = 12;

const graph = new FlameGraph({
  choose: node => node.parent && go({function: node.name, bucket: ""}),
  searched: filter => adjust({filter}),
  repaint: paintChange,
  remark: changeRemark,
});
const direction = choice({"": "Top down", yes: "Inverted"}, inverted => go({inverted}));
const weight = choice({instructions: "Instructions", time: "Time"}, chosen => go({weight: chosen}));
const open = button(".plain", () => go({function: graph.current.name || state.function, bucket: "", pane: "function"}),
                    "Open function");
weight.element.hidden = !hasClock;

function showFilter() {
  if (graph.search.value === state.filter) return;
  graph.search.value = state.filter;
  graph.findMatches();
  graph.draw();
}
watch(["filter"], showFilter);

/** @param {import("./parts.js").Job} job */
async function fill(job) {
  const range = selectedRange(), inverted = Boolean(state.inverted), byTime = hasClock && state.weight === "time";
  direction.show(inverted ? "yes" : "");
  weight.show(byTime ? "time" : "instructions");
  graph.weight = byTime ? "totalTime" : "total";
  graph.search.value = state.filter;
  graph.functions = [];

  async function exactly() {
    const [{rows}] = await Promise.all([askOnce("functions", range, job.signal), loadChanges(job)]);
    const functions = rows.map(costsOf);
    const total = sum(functions.map(row => row.self)), totalTime = sum(functions.map(row => row.selfTime));
    const least = Math.floor((byTime ? totalTime : total) * LIGHTEST_SHARE);
    const limit = least > 1 && (byTime ? {"min-duration": `${least}ns`} : {"min-instructions": least});
    const depth = inverted && INVERTED_LEVELS;
    const tree = await askOnce("tree", {merge: true, stubs: true, inverted, depth, ...limit, ...range}, job.signal);
    return {functions, root: Object.assign(flameTree(job.offer("Call tree", tree).rows.map(costsOf)), {total, totalTime})};
  }
  let wasEstimated = false;
  const {functions, root} = await estimateUntil(job, {inverted, ...range}, rows => {
    graph.show(flameTree(rows.map(costsOf)));
    wasEstimated = true;
  }, exactly());
  graph.functions = functions;
  graph.show(root, wasEstimated);
}

/** @type {import("./parts.js").Pane} */
export const flamePane = {
  title: "Flame graph",
  element: element("div.pane",
                   element("div.tools", direction.element, weight.element, graph.search, graph.next, graph.found,
                           element("span.spacer"), changeLegend, graph.reset, open),
                   graph.element, graph.status),
  keys: ["from", "to", "inverted", "weight"],
  fill,
};
