// The pointer and the keys on the timeline.
import {byId} from "../../../../query/report/components/dom.js";
import {act, changesForPosition, panBy, selectStretch, selectionOf, zoomBy, zoomToSelection} from "../actions.js";
import {callsAt, indexesIn} from "../places.js";
import {adjust, go, state} from "../state.js";
import {axisLength, currentView, isTimeAxis, positionOf, threads, viewText} from "../trace.js";
import {marks} from "./marks.js";
import {overview, ruler} from "./rulers.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("../trace.js").Stretch} Stretch */
/** @typedef {import("./lane.js").Lane} Lane */
/** @typedef {{move: (event: PointerEvent) => void, end?: () => void, click?: (event: PointerEvent) => void}} Drag */

/**
 * @param {MouseEvent} event
 * @param {HTMLElement} canvas
 * @param {Stretch} shown
 */
function placeAt(event, canvas, shown = currentView()) {
  const box = canvas.getBoundingClientRect();
  return shown.from + Math.max(0, Math.min((event.clientX - box.left) / box.width, 1)) * (shown.to - shown.from);
}

/**
 * @param {HTMLElement} canvas
 * @param {(down: PointerEvent) => Drag} begin
 */
function onDrag(canvas, begin) {
  const CLICK_PIXELS = 4;
  canvas.addEventListener("pointerdown", down => {
    if (down.button || !down.isPrimary) return;
    const drag = begin(down), listeners = new AbortController(), {signal} = listeners;
    let hasMoved = false;
    canvas.setPointerCapture(down.pointerId);
    canvas.addEventListener("pointermove", event => {
      hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > CLICK_PIXELS;
      if (hasMoved && event.isPrimary) drag.move(event);
    }, {signal});
    canvas.addEventListener("pointerup", event => hasMoved || drag.click?.(event), {signal});
    canvas.addEventListener("lostpointercapture", () => {
      listeners.abort();
      if (hasMoved) drag.end?.();
    }, {signal});
  });
}

/**
 * @param {HTMLElement} canvas
 * @param {(event: WheelEvent) => number | undefined} fixedPlace
 */
function onWheel(canvas, fixedPlace) {
  canvas.addEventListener("wheel", event => {
    const scale = event.deltaMode ? 30 : 1, x = event.deltaX * scale, y = event.deltaY * scale;
    event.preventDefault();
    if (event.altKey) byId("lanes").scrollTop += y;
    else if (event.shiftKey || Math.abs(x) > Math.abs(y)) panBy((x || y) / canvas.clientWidth);
    else zoomBy(Math.exp(Math.max(-1, Math.min(y * (event.ctrlKey ? 0.01 : 0.004), 1))), fixedPlace(event));
  }, {passive: false});
}

/**
 * @param {PointerEvent} down
 * @param {HTMLElement} canvas
 * @param {Row | undefined} thread
 * @param {() => void} repaint
 * @returns {Drag}
 */
function selecting(down, canvas, thread, repaint) {
  const anchor = placeAt(down, canvas);
  return {
    move(event) {
      const place = placeAt(event, canvas);
      marks.dragged = {from: Math.min(anchor, place), to: Math.max(anchor, place), thread};
      repaint();
    },
    end() {
      if (marks.dragged) selectStretch(thread, marks.dragged);
      marks.dragged = undefined;
      repaint();
    },
  };
}

/**
 * Puts the cursor there, and selects the call.
 * @param {Lane} lane
 * @param {PointerEvent} event
 */
function clickLane(lane, event) {
  const {row, place, depth, instruction} = lane.hit(event);
  act(async signal => {
    if (row && ["instruction", "note", "gap", "wait"].includes(row.kind)) {
      return {...await changesForPosition(positionOf(row), signal), view: state.view, pane: "position"};
    }
    const found = instruction ? {first: instruction.index, last: instruction.index}
                              : await indexesIn(lane.thread, {from: place, to: place}, signal);
    const index = found && Math.max(Math.min(found.first, found.last), lane.thread.first_index);
    const at = index === undefined ? "" : `${lane.thread.thread}:${index}`;
    const start = row?.kind === "call" ? positionOf(row) : row?.kind === "short_calls" && at;
    const call = start && (await callsAt(start, signal)).findLast(each => each.depth <= depth);
    return call ? {...selectionOf(call), ...index >= call.index && index <= call.end_index && {at}} : {at};
  });
}

/**
 * The drawn call that an arrow leads to from the selected one.
 * @param {Lane} lane
 * @param {string} key
 */
function neighbour(lane, key) {
  const calls = lane.shownChart?.rows.call ?? [], selected = marks.selection;
  /** @param {Row[]} rows */
  const widest = rows => rows.sort((a, b) => b.to - b.from - (a.to - a.from))[0];
  const depth = selected?.thread === lane.thread ? selected.depth : undefined;
  if (!selected || depth === undefined) return widest(calls.filter(row => !row.depth));
  const start = Number(state.from.slice(state.from.lastIndexOf(":") + 1));
  if (key === "ArrowLeft") return calls.findLast(row => row.depth === depth && row.index < start);
  if (key === "ArrowRight") return calls.find(row => row.depth === depth && row.index > start);
  const wanted = depth + (key === "ArrowUp" ? -1 : 1);
  /** @param {Row} row */
  const overlap = row => Math.min(row.to, selected.to) - Math.max(row.from, selected.from);
  return calls.filter(row => row.depth === wanted && overlap(row) > 0).sort((a, b) => overlap(b) - overlap(a))[0];
}

/**
 * @param {Lane} lane
 * @param {KeyboardEvent} event
 */
function pressInLane(lane, event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key.startsWith("Arrow")) {
    const row = neighbour(lane, event.key);
    act(async signal => {
      const call = row && (await callsAt(positionOf(row), signal)).findLast(each => each.depth === row.depth);
      return call && {...selectionOf(call), ...!lane.isOpen && {toggled: lane.toggled}};
    });
  } else if (event.key === "m") {
    selectStretch(lane.thread, currentView());
  } else if (event.key === "Enter") {
    zoomToSelection();
  } else {
    return;
  }
  event.preventDefault();
  event.stopPropagation();
}

/**
 * @param {Lane} lane
 * @param {() => void} repaint
 */
export function listenToLane(lane, repaint) {
  const {canvas} = lane;
  onWheel(canvas, event => placeAt(event, canvas));
  canvas.addEventListener("keydown", event => pressInLane(lane, event));
  canvas.addEventListener("dblclick", event => {
    const {row, place} = lane.hit(event), margin = row ? (row.to - row.from) * 0.08 : 0;
    if (row?.kind === "call" || row?.kind === "wait") go({view: viewText({from: row.from - margin, to: row.to + margin})});
    else zoomBy(0.1, place);
  });
  onDrag(canvas, down => {
    if (down.shiftKey) return selecting(down, canvas, lane.thread, repaint);
    let last = down;
    return {
      move(event) {
        byId("lanes").scrollTop -= event.clientY - last.clientY;
        panBy((last.clientX - event.clientX) / canvas.clientWidth);
        last = event;
      },
      click: event => clickLane(lane, event),
    };
  });
}

/** The thread that a selection on the ruler is of; undefined for all. */
export const rulerThread = () => threads.length === 1 && !isTimeAxis() ? threads[0] : undefined;

/** @param {() => void} repaint */
export function listenToRulers(repaint) {
  onWheel(ruler, event => placeAt(event, ruler));
  onWheel(overview, () => undefined);
  onDrag(ruler, down => selecting(down, ruler, rulerThread(), repaint));
  onDrag(overview, down => {
    const whole = {from: 0, to: axisLength()}, view = currentView(), anchor = placeAt(down, overview, whole);
    const slack = 4 * whole.to / overview.clientWidth, half = (view.to - view.from) / 2;
    const grabs = Boolean(state.view) && anchor >= view.from - slack && anchor <= view.to + slack;
    return {
      move(event) {
        const place = placeAt(event, overview, whole), shift = place - anchor;
        adjust({view: viewText(grabs ? {from: view.from + shift, to: view.to + shift}
                                     : {from: Math.min(anchor, place), to: Math.max(anchor, place)})});
      },
      click: () => go({view: viewText({from: anchor - half, to: anchor + half})}),
    };
  });
}
