// The box that goes to a function's next or previous call, to a position, or to a pasted link.
import {byId, element, fill, withAttributes} from "../../../query/report/components/dom.js";
import {act, changesForCall, changesForPosition, tellFailure} from "./actions.js";
import {ask, latestOnly, sqlText} from "./ask.js";
import {parseState, state} from "./state.js";
import {hasClock, lastIndex, parsePosition, positionOf, threads} from "./trace.js";

/** @typedef {import("./ask.js").Row} Row */

const box = /** @type {HTMLInputElement} */ (byId("search"));

/**
 * Hits are ordered by time, then by thread, then by index.
 * @param {string} target
 * @param {boolean} reverse
 * @param {AbortSignal} signal
 * @returns {Promise<Row | undefined>}
 */
async function findNext(target, reverse, signal) {
  /** @param {import("./ask.js").Arguments} range */
  const find = async range =>
    (await ask("find", {target, reverse, count: 1, ...range}, signal)).rows.find(row => !row.event);
  const at = parsePosition(state.at), step = reverse ? -1 : 1, side = reverse ? "to" : "from";
  if (!at) return find({});
  const {thread} = at, next = at.index + step;
  const own = next < thread.first_index || next > lastIndex(thread)
    ? undefined : await find({thread: thread.thread, [side]: next});
  if (threads.length === 1) return own;

  const here = (await ask("insns", {from: state.at, count: 1}, signal)).rows.find(row => !row.event);
  const ns = hasClock ? here?.ns ?? null : null;
  if (own && (ns === null || own.ns === ns)) return own;
  const later = threads.filter(other => (other.id - thread.id) * step > 0);
  for (const other of reverse ? later.reverse() : later) {
    if (ns !== null && (other.first_ns === null || BigInt(other.first_ns) > BigInt(ns) ||
                        BigInt(other.last_ns) < BigInt(ns))) continue;
    const tied = await find({thread: other.thread, ...ns !== null && {from: `${ns}ns`, to: `${ns}ns`}});
    if (tied) return tied;
  }
  return ns === null ? undefined : find({[side]: `${BigInt(ns) + BigInt(step)}ns`});
}

/** @param {boolean} reverse */
export function searchOn(reverse) {
  const text = box.value.trim() || state.function;
  if (!text) return box.focus();
  act(async signal => {
    if (/^(https?:\S*)?#\w+=/.test(text)) return parseState(text.slice(text.indexOf("#")));
    if (parsePosition(text) || /^(\w+:)?(end|\d[\d.,]*([nuµm]?s|tsc)?)([+-][\d.]+\w*)?$/.test(text)) {
      const [frame] = (await ask("stack", {position: text, "max-rows": 1}, signal)).rows;
      if (!frame) throw new Error(`No thread has a stack at ${text}.`);
      return {...await changesForPosition(positionOf(frame), signal), pane: "position"};
    }
    const hit = await findNext(text, reverse, signal);
    if (!hit) throw new Error(`${text} is not in the trace ${reverse ? "before" : "after"} the cursor.`);
    const call = await changesForCall(positionOf(hit), hit.function, signal);
    return call.from === positionOf(hit) ? call : {...await changesForPosition(positionOf(hit), signal), pane: "position"};
  });
}

const nextSuggestion = latestOnly();

async function suggest() {
  const signal = nextSuggestion(), text = box.value.trim();
  const query = `SELECT name FROM function_names JOIN function_costs ON function_id = id
    WHERE instr(lower(name), lower(${sqlText(text)})) AND length(name) < 500
    GROUP BY name ORDER BY total(total_instructions) DESC LIMIT 12`;
  const {rows} = text ? await ask("sql", {query}, signal) : {rows: []};
  fill(byId("suggestions"), ...rows.map(({name}) => withAttributes(element("option"), {value: name})));
}

box.addEventListener("input", () => suggest().catch(tellFailure));
box.addEventListener("keydown", event => event.key === "Enter" && searchOn(event.shiftKey));
byId("previous").addEventListener("click", () => searchOn(true));
byId("next").addEventListener("click", () => searchOn(false));
