// Above the lanes: the whole trace in small, and the axis of the view.
import {byId} from "../../../../query/report/components/dom.js";
import {count, tickStep, timeText} from "../../../../query/report/components/format.js";
import {tellFailure} from "../actions.js";
import {latestOnly} from "../ask.js";
import {axisLength, currentView, isTimeAxis, lengthText, originNs, threads} from "../trace.js";
import {loadChart} from "./chart.js";
import {paintMarks} from "./marks.js";
import {Painter} from "./painter.js";

export const overview = /** @type {HTMLCanvasElement} */ (byId("overview"));
export const ruler = /** @type {HTMLCanvasElement} */ (byId("ruler"));

const MOST_OVERVIEW_THREADS = 8, OVERVIEW_PIXELS = 900, OVERVIEW_REPLAYED = 4e6;
const busiest = [...threads].sort((a, b) => b.instructions - a.instructions).slice(0, MOST_OVERVIEW_THREADS)
  .sort((a, b) => a.id - b.id);
/** @type {import("./chart.js").Chart[]} */
let charts = [];
const nextOverview = latestOnly();

/** Resolves once it can be painted. */
export async function loadOverview() {
  const signal = nextOverview(), whole = {from: 0, to: axisLength()}, loaded = [];
  charts = [];
  try {
    for (const thread of busiest) loaded.push(await loadChart(thread, whole, OVERVIEW_PIXELS, OVERVIEW_REPLAYED, signal));
    charts = loaded;
  } catch (failure) {
    tellFailure(failure);
  }
}

export function paintOverview() {
  const painter = new Painter(overview, {from: 0, to: axisLength()}), height = painter.height / charts.length;
  painter.onlyColour = painter.variable("overview");
  charts.forEach((chart, number) => {
    painter.calls({...chart, rows: {...chart.rows, instruction: []}}, number * height,
                  Math.min((height - 1) / Math.max(chart.levels, 1), 5));
    painter.marks(chart, number * height, 0, height);
  });
  paintMarks(painter, () => true);
  const view = currentView(), accent = painter.variable("accent");
  const left = Math.min(painter.x(view.from), painter.width - 3), right = Math.max(painter.x(view.to), left + 3);
  painter.box(painter.variable("page"), 0, left, 0, painter.height, 0.6);
  painter.box(painter.variable("page"), right, painter.width, 0, painter.height, 0.6);
  painter.context.strokeStyle = accent;
  painter.context.lineWidth = 1.5;
  if (view.to - view.from < axisLength()) painter.context.strokeRect(left + 0.75, 0.75, right - left - 1.5, painter.height - 1.5);
}

/** Far into a trace, the ticks count from a round place, which comes first. */
export function paintRuler() {
  const view = currentView(), painter = new Painter(ruler, view), {context} = painter;
  const length = view.to - view.from, step = tickStep(length, painter.width);
  const unit = 10 ** Math.ceil(Math.log10(length * 2)), base = Math.floor(view.from / unit) * unit;
  const start = isTimeAxis() ? timeText(originNs + BigInt(base))
    : base || threads[0]?.first_index ? count(base + (threads.length === 1 ? threads[0].first_index : 0)) : "";
  const lead = start && `${start} +`, leadWidth = lead ? context.measureText(lead).width + 14 : 0;
  paintMarks(painter, () => true);
  context.fillStyle = painter.variable("text");
  context.fillText(lead, 6, painter.height / 2);
  for (let place = Math.ceil(view.from / step) * step; place < view.to; place += step) {
    const x = painter.x(place), text = place === base ? "0" : lengthText(place - base, 6);
    const hasRoom = x >= leadWidth && x + 4 + context.measureText(text).width <= painter.width;
    painter.box(painter.variable("muted"), x, x + 1, painter.height - (hasRoom ? 16 : 3), 16, 0.45);
    if (hasRoom) context.fillText(text, x + 4, painter.height / 2);
  }
}
