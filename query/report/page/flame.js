// The flame graph's section.
import {swatch} from "../components/colours.js";
import {byId, choice, element} from "../components/dom.js";
import {FlameGraph, flameTree} from "../components/flame_graph.js";
import {count, counted} from "../components/format.js";
import {functionCommands, offer, rangeCommands, wholeRange} from "./commands.js";
import {allFunctions, data, functionOf, modules} from "./data.js";

/** @typedef {import("./data.js").Listed} Listed */

const root = flameTree(data.flame.nodes.map((/** @type {any[]} */ [depth, given, calls, total, self, totalTime, selfTime]) =>
  ({...functionOf(given), depth, calls, total, self, totalTime, selfTime})));
root.total = data.instructions;

const graph = new FlameGraph({
  choose(node) {
    if (node.parent) offer(graph.view, node.name, functionCommands(/** @type {typeof node & Listed} */ (node)));
    else offer(graph.view, "All threads", rangeCommands(wholeRange));
  },
});
graph.functions = allFunctions;
if (allFunctions.length < data.function_count) graph.unsearched = ` among the ${count(allFunctions.length)} costliest`;

/** @param {string} chosen */
function weigh(chosen) {
  weight.show(chosen);
  graph.weight = chosen === "time" ? "totalTime" : "total";
  graph.findMatches();
  graph.draw();
}

const weight = choice({instructions: "Instructions", time: "Time"}, weigh);
weight.element.hidden = !data.timed;
byId("flame-heading").append(graph.found, graph.next, graph.search, weight.element, graph.reset);
byId("flame-box").append(graph.element, graph.status);
byId("legend").append(...modules.slice(0, 8).map(module => element("span.muted.clip", swatch(module), module)));

const isCut = data.flame.nodes.some((/** @type {number[]} */ [depth]) => depth + 1 === data.flame.max_depth);
byId("flame-note").textContent = [
  data.flame.left_out && `The ${count(data.flame.left_out)} lightest stacks are left out.`,
  isCut && `Levels past ${data.flame.max_depth} are left out.`,
  data.origin.unmatched_returns && `${counted(data.origin.unmatched_returns, "return")} in the store matched no call.`,
  data.gap_count && "What ran in gaps is missing.",
].filter(Boolean).join(" ");
weigh(!root.total && root.totalTime ? "time" : "instructions");
graph.show(root);
