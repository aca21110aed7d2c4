// What query/report/ writes into the page.
import {moduleHue} from "../components/colours.js";
import {byId} from "../components/dom.js";

/** @typedef {Record<string, any>} Item */
/** @typedef {import("../components/function_table.js").Costs & {id: number, altered: boolean}} Listed */

/** @type {Item & Record<"lanes" | "top" | "gaps" | "notes", Item[]> & {functions: any[][], flame: Item}} */
export const data = JSON.parse(byId("data").textContent ?? "");

/** @type {Map<number, Item>} */
const named = new Map();

/**
 * A function is spelled out once, and later given by its ID.
 * @param {Item | number} given
 */
export function functionOf(given) {
  if (typeof given !== "number") named.set(given.id, given);
  const {id, name, module, altered} = /** @type {Item} */ (typeof given === "number" ? named.get(given) : given);
  return {id, name, module, altered: Boolean(altered)};
}

/** @type {Listed[]} */
export const allFunctions = data.functions.map(([given, calls, self, total, selfTime, totalTime]) =>
  ({...functionOf(given), calls, self, total, selfTime: selfTime ?? 0, totalTime: totalTime ?? 0}));

/** The latencies of the costliest, by ID. */
export const measured = new Map(data.top.map(row => [row.function.id, row]));

/** @type {Map<string, number>} */
const moduleCosts = new Map();
for (const {module, self} of allFunctions) moduleCosts.set(module, (moduleCosts.get(module) ?? 0) + self);

/** The busiest first, which get the first colours. */
export const modules = [...moduleCosts].sort((a, b) => b[1] - a[1]).map(([module]) => module);
modules.forEach(moduleHue);
