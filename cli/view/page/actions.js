// What the user can do from anywhere: select, go somewhere, zoom.
import {button, byId, nameLabel, withAttributes} from "../../../query/report/components/dom.js";
import {timeText} from "../../../query/report/components/format.js";
import {latestOnly, messageOf, wasCancelled} from "./ask.js";
import {callsAt, indexesIn, stretchOf, stretchOfRange} from "./places.js";
import {adjust, go, selectedRange, state} from "./state.js";
import {currentView, isTimeAxis, originNs, parsePosition, positionOf, viewText} from "./trace.js";

/** @typedef {import("./ask.js").Row} Row */
/** @typedef {import("./trace.js").Stretch} Stretch */
/** @typedef {Partial<import("./state.js").State>} Changes */

let messageTimer = 0;

/** @param {string} text */
export function tell(text) {
  byId("message").textContent = text;
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => byId("message").textContent = "", 8000);
}

/** @param {unknown} failure */
export function tellFailure(failure) {
  if (!wasCancelled(failure)) tell(messageOf(failure));
}

const nextAction = latestOnly();

/**
 * Goes where the work leads, unless the user has done something else by then.
 * @param {(signal: AbortSignal) => Promise<Changes | undefined>} work
 */
export function act(work) {
  const signal = nextAction();
  tell("");
  work(signal).then(changes => changes && !signal.aborted && go(changes), tellFailure);
}

/** @param {Stretch} stretch */
function around({from, to}, margin = 0.08) {
  return viewText({from: from - (to - from) * margin, to: to + (to - from) * margin});
}

/**
 * A view that shows the stretch. It changes no more than it must.
 * @param {Stretch | undefined} stretch
 * @param {boolean} magnify whether it must be wide enough to see
 */
function viewShowing(stretch, magnify) {
  const view = currentView(), length = view.to - view.from;
  if (!stretch) return state.view;
  const {from, to} = stretch;
  if (magnify && (to - from < length / 40 || to - from > length)) return around(stretch, 1);
  return to > view.from && from < view.to && (!magnify || (from >= view.from && to <= view.to))
    ? state.view : viewText({from: (from + to - length) / 2, to: (from + to + length) / 2});
}

/**
 * @param {Row} call a row of `tree`
 * @returns {Changes & {from: string, to: string}}
 */
export function selectionOf(call) {
  return {from: positionOf(call), to: `${call.thread}:${call.end_index}`, depth: String(call.depth),
          at: positionOf(call), function: call.function, bucket: call.function === state.function ? state.bucket : ""};
}

/**
 * Selects a call and brings it into view.
 * @param {string} position an instruction of the call
 * @param {string | undefined} name its function; without it, the innermost call there
 * @param {AbortSignal} signal
 */
export async function changesForCall(position, name, signal) {
  const calls = await callsAt(position, signal);
  const call = calls.findLast(each => each.function === name) ?? calls.at(-1);
  if (!call) throw new Error(`No call runs at ${position}.`);
  const selection = selectionOf(call);
  return {...selection, view: viewShowing(await stretchOfRange(selection, signal), true)};
}

/**
 * @param {string} position
 * @param {AbortSignal} signal
 */
export async function changesForPosition(position, signal) {
  const at = parsePosition(position);
  if (!at) throw new Error(`The trace has no instruction at ${position}.`);
  return {at: `${at.thread.thread}:${at.index}`, view: viewShowing(await stretchOf(position, signal), false)};
}

/** @param {number} step */
export function stepCursor(step) {
  const at = parsePosition(state.at);
  if (at) act(signal => changesForPosition(`${at.thread.thread}:${Math.max(0, at.index + step)}`, signal));
}

/**
 * @param {Row | undefined} thread undefined for all, which needs a time axis
 * @param {Stretch} stretch
 */
export function selectStretch(thread, stretch) {
  act(async signal => {
    if (!thread) {
      const time = (/** @type {number} */ place) => timeText(originNs + BigInt(place));
      const first = Math.floor(stretch.from);
      if (!isTimeAxis()) throw new Error("Each thread counts its own instructions, so select in a lane, with Shift.");
      return {from: time(first), to: time(Math.max(first, Math.ceil(stretch.to) - 1)), depth: "", bucket: ""};
    }
    const found = await indexesIn(thread, stretch, signal);
    if (!found || found.last < found.first) throw new Error(`Thread ${thread.thread} ran no instruction there.`);
    const from = `${thread.thread}:${found.first}`;
    return {from, to: `${thread.thread}:${found.last}`, depth: "", at: from, bucket: ""};
  });
}

export const clearSelection = () => go({from: "", to: "", depth: "", bucket: ""});

export function zoomToSelection() {
  act(async signal => {
    const selection = await stretchOfRange(selectedRange(), signal);
    const cursor = selection ? undefined : await stretchOf(state.at, signal);
    return {view: selection ? around(selection) : cursor ? around(cursor, 8) : ""};
  });
}

/**
 * @param {number} factor below 1 zooms in
 * @param {number} [fixed] the place that stays where it is
 */
export function zoomBy(factor, fixed) {
  const {from, to} = currentView(), centre = fixed ?? (from + to) / 2;
  const scale = Math.max(factor, (isTimeAxis() ? 1 : 4) / (to - from));
  adjust({view: viewText({from: centre - (centre - from) * scale, to: centre + (to - centre) * scale})});
}

/** @param {number} share of the view's length */
export function panBy(share) {
  const {from, to} = currentView();
  adjust({view: viewText({from: from + (to - from) * share, to: to + (to - from) * share})});
}

/** @param {string} position */
export function positionLink(position, label = position) {
  return button(".link", () => act(async signal => ({...await changesForPosition(position, signal), pane: "position"})),
                label);
}

/**
 * @param {string} position
 * @param {string} [name]
 */
export function callLink(position, name) {
  return button(".link", () => act(signal => changesForCall(position, name, signal)), position);
}

/** @param {string | null} name */
export function functionLink(name) {
  return name ? withAttributes(button(".function-link", () => go({function: name, bucket: "", pane: "function"}),
                                      nameLabel(name)), {title: name}) : "unknown";
}
