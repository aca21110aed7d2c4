// What the store holds, and the axis along which it is shown.
import {moduleHue} from "../../../query/report/components/colours.js";
import {baseName, compact, duration} from "../../../query/report/components/format.js";
import {ask} from "./ask.js";
import {state} from "./state.js";

/** @typedef {import("./ask.js").Row} Row */
/** @typedef {{from: number, to: number}} Stretch on the axis */

const BUSIEST_MODULES = `SELECT path FROM function_costs JOIN function_names f ON f.id = function_id
  JOIN modules m ON m.id = module_id GROUP BY m.id ORDER BY total(self_instructions) DESC LIMIT 50`;

const [viewed, about, allThreads, modules] = await Promise.all(
  [ask("viewed"), ask("info"), ask("threads"), ask("sql", {query: BUSIEST_MODULES})]).catch(failure => {
  document.body.textContent = failure.message;
  throw failure;
});
for (const {path} of modules.rows) moduleHue(baseName(path));

export const paths = viewed.rows[0];
export const info = about.rows[0];
export const threads = allThreads.rows.filter(thread => thread.instructions);
export const hasClock = info.duration_ns > 0;
/** The time at which the axis starts. */
export const originNs = BigInt(info.first_ns ?? 0);

const byLabel = new Map(allThreads.rows.map(thread => [thread.thread, thread]));
const byNumber = new Map(allThreads.rows.map(thread => [thread.id, thread]));
const longest = threads.reduce((most, thread) => Math.max(most, thread.instructions), 1);

/** @param {string | number} name a label, or an ID as SQL has it */
export const threadOf = name => typeof name === "number" ? byNumber.get(name) : byLabel.get(name);

/** @param {Row} thread */
export const lastIndex = thread => thread.first_index + thread.instructions - 1;

/** @param {Row} thread */
export const threadTitle = thread => [thread.name, thread.thread].filter(Boolean).join(" ");

/** @param {Row} row with a thread's label and an index */
export const positionOf = row => `${row.thread}:${row.index}`;

/**
 * Undefined unless it is THREAD:INDEX. A place after a thread's end stands for its last instruction.
 * @param {string} position
 */
export function parsePosition(position) {
  const [, label, digits] = /^(.+):(\d+)$/.exec(position) ?? [];
  const thread = byLabel.get(label);
  return thread?.instructions
    ? {thread, index: Math.max(thread.first_index, Math.min(Number(digits), lastIndex(thread)))} : undefined;
}

// A clock with few steps in the whole trace makes a poor axis.
const LEAST_STEPS = 32;
const usualAxis = hasClock && info.duration_ns >= LEAST_STEPS * info.time_resolution_ns ? "time" : "instructions";

/** Otherwise the axis counts each thread's own instructions. */
export const isTimeAxis = () => hasClock && (state.axis || usualAxis) === "time";
export const axisLength = () => isTimeAxis() ? info.duration_ns + 1 : longest;

/** @param {number} length */
export const lengthText = (length, digits = 3) => isTimeAxis() ? duration(length, digits) : compact(length, digits);

/** @param {number | string} ns */
export const placeOfTime = ns => Number(BigInt(ns) - originNs);

/**
 * Moved into the trace, and no shorter than a few instructions.
 * @param {Stretch} stretch
 */
function clampStretch({from, to}) {
  const whole = axisLength(), length = Math.min(Math.max(to - from, isTimeAxis() ? 1 : 4), whole);
  const start = Math.max(0, Math.min((from + to - length) / 2, whole - length));
  return {from: start, to: start + length};
}

/** @returns {Stretch} */
export function currentView() {
  const [from, to] = state.view.split("~").map(Number);
  return Number.isFinite(to - from) ? clampStretch({from, to}) : {from: 0, to: axisLength()};
}

/**
 * As the state has it.
 * @param {Stretch} stretch
 */
export function viewText(stretch) {
  const {from, to} = clampStretch(stretch), decimals = Math.max(0, Math.ceil(4 - Math.log10(to - from)));
  return to - from >= axisLength() ? "" : `${Number(from.toFixed(decimals))}~${Number(to.toFixed(decimals))}`;
}
