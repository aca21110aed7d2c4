// With a base store: how each function's own cost changed from it to this one, over both whole traces.
import {element} from "../../../../query/report/components/dom.js";
import {baseName, count} from "../../../../query/report/components/format.js";
import {askOnce} from "../ask.js";
import {paths} from "../trace.js";

/** @typedef {{name: string, module: string}} Named */

/** @type {Map<string, {before: number, after: number}>} */
const changes = new Map();
let largest = 1;

/** @param {Named} named */
const keyOf = ({name, module}) => `${module}\n${name}`;

export const changeLegend = paths.base && element(
  "span.muted.legend", element("span.swatch.shrank"), "less", element("span.swatch.grew"),
  `more than in ${baseName(paths.base)}`);

/** @param {import("./parts.js").Job} job */
export async function loadChanges(job) {
  if (!paths.base) return;
  const {rows} = job.offer("Differences", await askOnce("diff", {}, job.signal));
  changes.clear();
  for (const row of rows) {
    const key = keyOf({name: row.function, module: baseName(row.module)});
    const {before, after} = changes.get(key) ?? {before: 0, after: 0};
    changes.set(key, {before: before + row.old_self_instructions, after: after + row.new_self_instructions});
  }
  for (const {before, after} of changes.values()) largest = Math.max(largest, Math.abs(after - before));
}

/**
 * @param {Named} named
 * @param {HTMLElement} frame
 */
export function paintChange(named, frame) {
  if (!paths.base) return;
  const {before, after} = changes.get(keyOf(named)) ?? {before: 0, after: 0};
  frame.classList.add(after > before ? "grew" : after < before ? "shrank" : "same");
  frame.style.setProperty("--change", `${15 + 85 * Math.sqrt(Math.abs(after - before) / largest)}%`);
}

/** @param {Named} named */
export function changeRemark(named) {
  const change = changes.get(keyOf(named));
  return change !== undefined &&
    `Its own instructions in the whole trace: ${count(change.after)}, and ${count(change.before)} in the base`;
}
