// Keeps the lanes' charts up with the view: first within a small budget, then exactly.
import {button, byId, element, fill} from "../../../../query/report/components/dom.js";
import {compact, duration, sum} from "../../../../query/report/components/format.js";
import {tellFailure} from "../actions.js";
import {latestOnly, whileBusy} from "../ask.js";
import {state, watch} from "../state.js";
import {currentView, info, isTimeAxis, lengthText, threads} from "../trace.js";
import {loadChart} from "./chart.js";
import {listenToLane, listenToRulers} from "./gestures.js";
import {Lane} from "./lane.js";
import {marks, placeMarks} from "./marks.js";
import {loadOverview, paintOverview, paintRuler, ruler} from "./rulers.js";

// Instructions that the server replays for all lanes at once, and unasked once the view rests.
const QUICK_REPLAY = 16e6, UNASKED_REPLAY = 2e9, REST_MS = 200;

const scroller = byId("lanes"), lanes = threads.map(thread => new Lane(thread));
const visibleLanes = () => lanes.filter(lane => lane.isVisible);
const wanted = () => `${isTimeAxis()} ${state.view} ${ruler.clientWidth}`;
const estimatedLanes = () => visibleLanes().filter(lane => lane.shownChart?.estimated);
const unreplayed = () => sum(estimatedLanes().map(lane => lane.chart?.instructions ?? 0));

let isReplaying = false, isPaintDue = false, hasPicture = false;
const nextReplay = latestOnly();
const replayButton = button(".plain", () => replayExactly(0), "Replay");

function showStatus() {
  const view = currentView(), length = view.to - view.from, step = info.time_resolution_ns;
  const left = unreplayed(), offersReplay = left > UNASKED_REPLAY && !isReplaying;
  fill(byId("view-status"),
       left && element("span.estimate", offersReplay ? "Estimate" : "Estimate; replaying…"),
       visibleLanes().some(lane => lane.chart?.isCut) && element("span.estimate", "The deepest calls are left out"),
       isTimeAxis() && length < 20 * step &&
         element("span.minor", `Instructions are spread evenly between the clock's steps of ${duration(step)}`),
       element("span", lengthText(length), isTimeAxis() ? "" : " instr.", " in view"));
  replayButton.textContent = `Replay ${compact(left)} instr.`;
  replayButton.hidden = !offersReplay;
}

export function repaint() {
  if (isPaintDue) return;
  isPaintDue = true;
  whileBusy(new Promise(requestAnimationFrame)).then(() => {
    isPaintDue = false;
    for (const lane of visibleLanes()) lane.paint();
    if (!hasPicture && (hasPicture = lanes.some(lane => lane.chart))) performance.mark("first picture");
    paintOverview();
    paintRuler();
    showStatus();
  });
}

/** @param {number} delay in milliseconds */
async function replayExactly(delay) {
  const signal = nextReplay();
  isReplaying = true;
  repaint();
  try {
    await whileBusy(new Promise(rested => setTimeout(rested, delay)));
    for (const lane of estimatedLanes()) {
      lane.chart = await loadChart(lane.thread, currentView(), ruler.clientWidth, undefined, signal);
      repaint();
    }
  } catch (failure) {
    tellFailure(failure);
  }
  isReplaying &&= signal.aborted;
}

/**
 * The outer calls that last throughout say least, so the first picture starts below them.
 * @param {Lane} lane
 */
function scrollPastTrunk({chart, rowHeight}) {
  const length = (chart?.stretch.to ?? 0) - (chart?.stretch.from ?? 0);
  const trunk = chart?.rows.call.filter(call => call.to - call.from > 0.95 * length).length ?? 0;
  scroller.scrollTop ||= (trunk - 2) * rowHeight;
}

/**
 * A quick chart is left to arrive, since during a gesture each would be out of date before it did.
 * @param {Lane} lane
 */
async function load(lane) {
  if (lane.isLoading || lane.asked === wanted()) return;
  lane.isLoading = true;
  while (lane.isVisible && lane.asked !== wanted()) {
    lane.asked = wanted();
    const isFirst = !lane.chart, budget = Math.round(QUICK_REPLAY / visibleLanes().length);
    lane.chart = await loadChart(lane.thread, currentView(), ruler.clientWidth, budget)
      .catch(failure => void tellFailure(failure));
    lane.resize();
    if (isFirst && lanes.length === 1 && !state.depth) scrollPastTrunk(lane);
    repaint();
  }
  lane.isLoading = false;
  if (!lanes.some(other => other.isLoading) && unreplayed() && unreplayed() <= UNASKED_REPLAY) replayExactly(REST_MS);
}

function update() {
  if (visibleLanes().some(lane => lane.asked !== wanted())) {
    nextReplay();
    isReplaying = false;
  }
  visibleLanes().forEach(load);
  repaint();
}

/** Scrolls to the selected call, or to the cursor's lane. */
function revealMark() {
  const mark = marks.selection?.thread && state.at === state.from ? marks.selection : marks.cursor;
  const lane = lanes.find(each => each.thread === mark?.thread);
  if (!lane) return;
  lane.levels = Math.max(lane.levels, Math.min((mark?.depth ?? 0) + 1, 200));
  lane.resize();
  const box = lane.canvas.getBoundingClientRect(), shown = scroller.getBoundingClientRect(), margin = 56;
  const top = box.top + (mark?.depth ?? 0) * lane.rowHeight, bottom = mark?.depth === undefined ? box.bottom : top;
  if (bottom < shown.top + margin || top > shown.bottom - margin) scroller.scrollTop += top - shown.top - shown.height / 3;
}

export function startTimeline() {
  const byElement = new Map(lanes.map(lane => [/** @type {Element} */ (lane.element), lane]));
  const observer = new IntersectionObserver(entries => {
    for (const {target, isIntersecting} of entries) {
      const lane = /** @type {Lane} */ (byElement.get(target));
      lane.isVisible = isIntersecting;
      if (!isIntersecting) lane.paint();
    }
    update();
  }, {root: scroller, rootMargin: "60px"});
  for (const lane of lanes) {
    scroller.append(lane.element);
    observer.observe(lane.element);
    listenToLane(lane, repaint);
  }
  if (!lanes.length) scroller.append(element("p.hint", "The trace has no instructions."));
  byId("view-status").before(replayButton);
  listenToRulers(repaint);
  new ResizeObserver(update).observe(scroller);

  const mark = () => placeMarks().then(revealMark).then(repaint);
  const overview = () => loadOverview().then(repaint);
  watch(["view", "axis"], update);
  watch(["toggled"], () => lanes.forEach(lane => lane.paint()));
  watch(["from", "to", "depth", "at", "axis"], mark);
  watch(["axis"], overview);
  addEventListener("noteschanged", () => {
    for (const lane of lanes) lane.asked = "";
    update();
    overview();
  });
  mark();
  overview();
}
