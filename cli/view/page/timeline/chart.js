// One thread's answer to `timeline`, placed on the axis.
import {baseName} from "../../../../query/report/components/format.js";
import {ask} from "../ask.js";
import {timelineArguments} from "../places.js";
import {isTimeAxis, placeOfTime} from "../trace.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("../trace.js").Stretch} Stretch */

/**
 * @typedef {object} Chart
 * @property {Stretch} stretch what was asked for
 * @property {boolean} timed
 * @property {boolean} estimated
 * @property {boolean} isCut whether it may lack deeper levels
 * @property {number} instructions
 * @property {number} levels
 * @property {Record<string, Row[]>} rows by kind, with `from` and `to` on the axis
 */

const KINDS = ["call", "short_calls", "instruction", "wait", "short_waits", "gap", "note"];
const PIXELS_IN_A_BIN = 2, MOST_BINS = 1000, MOST_LEVELS = 200;

/**
 * @param {Row} thread
 * @param {Stretch} stretch
 * @param {number} pixels
 * @param {number | undefined} mostReplayed instructions; undefined for an exact chart
 * @param {AbortSignal} [signal]
 * @returns {Promise<Chart>}
 */
export async function loadChart(thread, stretch, pixels, mostReplayed, signal) {
  const given = timelineArguments(thread, stretch), timed = isTimeAxis();
  const covered = timed ? 1 : Math.min(1, (thread.instructions - stretch.from) / (stretch.to - stretch.from));
  const bins = Math.max(1, Math.round(covered * Math.min(pixels / PIXELS_IN_A_BIN, MOST_BINS)));
  const answer = given && await ask("timeline", {...given, bins, depth: MOST_LEVELS, "estimate-above": mostReplayed}, signal);
  const [head, ...rest] = answer?.rows ?? [];
  const origin = !head ? 0 : timed ? placeOfTime(head.ns) : Math.floor(stretch.from);
  /** @type {Record<string, Row[]>} */
  const rows = Object.fromEntries(KINDS.map(kind => [kind, []]));
  for (const row of rest) {
    for (const named of [row, ...row.names ?? []]) named.module = baseName(named.module ?? null);
    rows[row.kind].push({...row, from: origin + row.from, to: origin + row.to});
  }
  const levels = rows.instruction.reduce((most, row) => Math.max(most, row.depth + 1), head?.depth ?? 0);
  return {stretch, timed, rows, estimated: Boolean(head?.estimated), instructions: head?.count ?? 0,
          levels: Math.min(levels, MOST_LEVELS + 1), isCut: head?.depth >= MOST_LEVELS || Boolean(answer?.truncated)};
}

/**
 * What a row of short calls or waits has in the bin at a place.
 * @param {Row} row
 * @param {number} place
 */
export function binAt(row, place) {
  const bins = row.density.length;
  const bin = Math.max(0, Math.min(bins - 1, Math.floor((place - row.from) / (row.to - row.from) * bins)));
  return {density: row.density[bin], name: row.names[row.widest[bin]].name};
}
