// From positions to places on the axis, and back.
import {askOnce} from "./ask.js";
import {state} from "./state.js";
import {isTimeAxis, lastIndex, originNs, parsePosition, placeOfTime} from "./trace.js";

/** @typedef {import("./ask.js").Row} Row */
/** @typedef {import("./trace.js").Stretch} Stretch */

/**
 * The arguments of `timeline` for a stretch; undefined if the thread has nothing there.
 * @param {Row} thread
 * @param {Stretch} stretch
 */
export function timelineArguments(thread, stretch) {
  const first = Math.floor(stretch.from), last = Math.max(first, Math.ceil(stretch.to) - 1);
  if (isTimeAxis()) {
    return thread.first_ns === null ? undefined : {
      thread: thread.thread, axis: "time", from: `${originNs + BigInt(first)}ns`, to: `${originNs + BigInt(last)}ns`};
  }
  return first >= thread.instructions ? undefined : {
    thread: thread.thread, axis: "instructions", from: thread.first_index + first,
    to: Math.min(thread.first_index + last, lastIndex(thread))};
}

/**
 * The instructions of a thread in a stretch. In a pause, `last` is before `first`.
 * @param {Row} thread
 * @param {Stretch} stretch
 * @param {AbortSignal} [signal]
 */
export async function indexesIn(thread, stretch, signal) {
  const given = timelineArguments(thread, stretch);
  const [row] = given ? (await askOnce("timeline", {...given, bins: 1, depth: 1, "estimate-above": 0, "max-rows": 1},
                                       signal)).rows : [];
  return row && {first: row.index, last: row.index + row.count - 1};
}

/**
 * Undefined if the axis has no place for it.
 * @param {string} position an instruction, or a time in seconds
 * @param {AbortSignal} [signal]
 * @returns {Promise<Stretch | undefined>}
 */
export async function stretchOf(position, signal) {
  const at = parsePosition(position);
  if (!at) {
    if (!isTimeAxis() || !/^\d+\.\d{9}s$/.test(position)) return undefined;
    const from = placeOfTime(position.replace(/\D/g, ""));
    return {from, to: from + 1};
  }
  const {thread, index} = at;
  if (!isTimeAxis()) return {from: index - thread.first_index, to: index - thread.first_index + 1};
  const {rows} = await askOnce(
    "timeline", {thread: thread.thread, axis: "time", from: index, to: index, bins: 400, depth: 1}, signal);
  const row = rows.find(each => each.kind === "instruction" && each.index === index) ?? rows[0];
  return row && {from: placeOfTime(rows[0].ns) + row.from, to: placeOfTime(rows[0].ns) + row.to};
}

/**
 * @param {{from: string, to: string}} range
 * @param {AbortSignal} [signal]
 */
export async function stretchOfRange({from, to}, signal) {
  const [first, last] = from && to ? await Promise.all([stretchOf(from, signal), stretchOf(to, signal)]) : [];
  return first && last && {from: first.from, to: last.to};
}

/**
 * The calls that are on the stack at an instruction, as `tree` gives them: the outermost first.
 * @param {string} position
 * @param {AbortSignal} [signal]
 */
export async function callsAt(position, signal) {
  const {rows} = await askOnce("tree", {from: position, to: position, depth: 1024}, signal);
  return rows.filter(row => !row.event);
}

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<Row | undefined>}
 */
export async function selectedCall(signal) {
  const {from, depth} = state;
  return depth ? (await callsAt(from, signal)).findLast(call => call.depth === Number(depth)) : undefined;
}
