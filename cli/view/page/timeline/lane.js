// One thread's lane: its heading, its chart, and what lies under the pointer.
import {addTip, button, element, withAttributes} from "../../../../query/report/components/dom.js";
import {compact, counted} from "../../../../query/report/components/format.js";
import {go, state} from "../state.js";
import {currentView, isTimeAxis, lengthText, positionOf, threadTitle, threads} from "../trace.js";
import {binAt} from "./chart.js";
import {marks, paintMarks} from "./marks.js";
import {Painter, WAIT_NAMES} from "./painter.js";

/** @typedef {import("../ask.js").Row} Row */

const ROW_HEIGHT = 16, STRIP_HEIGHT = 14, FOLDED_HEIGHT = 36;

export class Lane {
  /** @type {import("./chart.js").Chart | undefined} */
  chart;
  /** The most so far, so that the lanes below hold still. */
  levels = 1;
  isVisible = false;
  isLoading = false;
  /** What the chart was last asked for. */
  asked = "";
  canvas = document.createElement("canvas");

  /** @param {Row} thread */
  constructor(thread) {
    this.thread = thread;
    this.heading = button(".lane-heading", () => this.toggle(), element("b.clip", threadTitle(thread)),
                          element("span.muted", `${compact(thread.instructions)} instr.`),
                          thread.gaps && element("span.bad", counted(thread.gaps, "gap")));
    withAttributes(this.canvas, {
      tabindex: 0, role: "application",
      "aria-label": `Calls of ${threadTitle(thread)}. Arrows go from call to call; W, S, A and D zoom and pan.`});
    this.element = element("div.lane", this.heading, this.canvas);
    addTip(this.canvas, event => this.describe(event));
    this.resize();
  }

  get isOpen() {
    return (threads.length === 1) !== state.toggled.split(",").includes(this.thread.thread);
  }

  /** The state's `toggled` with this lane the other way. */
  get toggled() {
    const labels = new Set(state.toggled.split(",").filter(Boolean));
    if (!labels.delete(this.thread.thread)) labels.add(this.thread.thread);
    return [...labels].join();
  }

  toggle() {
    go({toggled: this.toggled});
  }

  get strip() {
    return this.isOpen ? STRIP_HEIGHT : STRIP_HEIGHT / 2;
  }

  get rowHeight() {
    return this.isOpen ? ROW_HEIGHT : Math.min((FOLDED_HEIGHT - this.strip) / this.levels, ROW_HEIGHT);
  }

  /** Undefined while it is for the other axis. */
  get shownChart() {
    return this.chart?.timed === isTimeAxis() ? this.chart : undefined;
  }

  resize() {
    this.levels = Math.max(this.levels, this.chart?.levels ?? 0);
    this.heading.setAttribute("aria-expanded", String(this.isOpen));
    this.canvas.style.height = `${this.isOpen ? STRIP_HEIGHT + (this.levels + 0.5) * ROW_HEIGHT : FOLDED_HEIGHT}px`;
  }

  paint() {
    this.resize();
    if (!this.isVisible) {
      this.canvas.width = this.canvas.height = 0;
      return;
    }
    const painter = new Painter(this.canvas, currentView()), chart = this.shownChart, {strip, rowHeight} = this;
    const unknown = painter.variable("muted");
    painter.hatch(unknown, 0, chart ? painter.x(chart.stretch.from) : painter.width);
    if (chart) {
      painter.hatch(unknown, painter.x(chart.stretch.to), painter.width);
      painter.calls(chart, strip, rowHeight);
      painter.marks(chart, 0, strip, painter.height);
    }
    paintMarks(painter, mark => !mark.thread || mark.thread === this.thread);
    const call = marks.selection;
    if (call?.thread === this.thread && call.depth !== undefined) {
      const left = painter.x(call.from);
      painter.context.strokeStyle = painter.variable("text");
      painter.context.lineWidth = 1.5;
      painter.context.strokeRect(left, strip + call.depth * rowHeight, Math.max(painter.x(call.to) - left, 2), rowHeight - 1);
    }
  }

  /**
   * What the pointer is over. `row` is undefined where nothing is drawn.
   * @param {MouseEvent} event
   */
  hit(event) {
    const box = this.canvas.getBoundingClientRect(), view = currentView(), pixel = (view.to - view.from) / box.width;
    const place = view.from + (event.clientX - box.left) * pixel;
    const depth = Math.floor((event.clientY - box.top - this.strip) / this.rowHeight);
    const rows = this.shownChart?.rows;
    /** @param {Row} row */
    const covers = row => row.from <= place && place <= row.to;
    /** @param {Row} row */
    const isNear = row => Math.abs(row.from - place) <= (depth < 0 ? 8 : 1.5) * pixel;
    const row = rows && (
      rows.note.find(isNear) ?? (depth < 0 ? rows.gap.find(isNear) : undefined) ??
      rows.wait.find(wait => covers(wait) && (depth < 0 || wait.text === "gap")) ??
      (depth < 0 ? rows.short_waits.find(covers)
                 : [...rows.instruction, ...rows.call, ...rows.short_calls].find(each => each.depth === depth && covers(each))));
    return {row, place, depth, instruction: rows?.instruction.find(covers)};
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const {row, place} = this.hit(event), chart = this.shownChart;
    if (!row || !chart) return undefined;
    const isCut = row.from <= chart.stretch.from || row.to >= chart.stretch.to;
    const length = lengthText(row.to - row.from) + (chart.timed ? "" : " instructions") + (isCut ? " in view" : "");
    switch (row.kind) {
    case "call": return [row.function, `${length} · ${row.module}`, positionOf(row)];
    case "instruction": return [row.text ?? "An instruction", row.function, positionOf(row)];
    case "wait": return [WAIT_NAMES[row.text], length];
    case "note": return [row.text, `Note at ${positionOf(row)}`];
    case "gap": return [row.count > 1 ? `${counted(row.count, "gap")}, the first: ${row.text}` : `Gap: ${row.text}`,
                        positionOf(row)];
    default: {
      const {density, name} = binAt(row, place), isWait = row.kind === "short_waits";
      if (!name) return ["Not replayed yet", "There may be short calls here"];
      return [`${isWait ? "Waits" : "Calls"} too short to draw`,
              `${chart.estimated && !isWait ? "Sampled" : "The longest"}: ${isWait ? WAIT_NAMES[name] : name}`,
              !chart.estimated && `They cover ${density}% here`];
    }
    }
  }
}
