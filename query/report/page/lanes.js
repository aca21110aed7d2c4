// A lane for each thread: its instructions and gaps over time.
import {addTip, button, byId, element, fill, withAttributes} from "../components/dom.js";
import {compact, count, counted, duration, sum, tickStep, timeText} from "../components/format.js";
import {command, offer, rangeCommands, wholeRange} from "./commands.js";
import {data} from "./data.js";

/** @typedef {import("./data.js").Item} Item */

const {start, bin_width: binWidth, bins} = data.axis;
const onAxis = start ? duration : compact;
const tallest = Math.max(1, ...data.lanes.filter(lane => lane.thread).flatMap(lane => lane.instructions));

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
const shape = (tag, attributes) => withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/** @param {number} offset */
const timeAt = offset => timeText(BigInt(start.replace(/\D/g, "")) + BigInt(offset));

/**
 * @param {number} first
 * @param {number} end
 */
const binsText = (first, end) => `${onAxis(first * binWidth)} to ${onAxis(end * binWidth)}`;

/**
 * @param {HTMLElement | SVGElement} source
 * @param {Item} lane
 * @param {number} first
 * @param {number} end
 */
function offerBins(source, lane, first, end) {
  /** @param {number} bin */
  const index = bin => lane.first + sum(lane.instructions.slice(0, bin));
  const from = `${lane.thread}:${index(first)}`;
  /** @type {import("./commands.js").Command[]} */
  const commands = [];
  if (lane.thread && index(first) < index(end)) {
    commands.push(["Call stack at the start", command("stack", from)],
                  ...rangeCommands(["--from", from, "--to", `${lane.thread}:${index(end) - 1}`]));
  }
  if (sum(lane.gaps.slice(first, end))) {
    commands.push(["Gaps from here on", command("errors", ...lane.thread ? ["--from", from] : wholeRange)]);
  }
  if (start) {
    commands.push(["Report on all threads", command(
      "report", "--from", timeAt(first * binWidth), "--to", timeAt(end * binWidth - 1), "-o", "part.html")]);
  }
  offer(source, (lane.thread ? `Thread ${lane.thread}, ` : "") + binsText(first, end),
        commands.length ? commands : [["Every thread", command("threads")]]);
}

const selection = shape("rect", {class: "selection", height: 100});

/**
 * @param {SVGElement} chart
 * @param {Item} lane
 */
function letSelect(chart, lane) {
  let anchor = 0, moved = 0;
  const chosen = () => [Math.min(anchor, moved), Math.max(anchor, moved) + 1];
  /** @param {PointerEvent} event */
  function binAt(event) {
    const box = chart.getBoundingClientRect();
    return Math.floor((event.clientX - box.left) / box.width * bins);
  }
  /**
   * @param {number} bin
   * @param {boolean} extend
   */
  function select(bin, extend) {
    moved = Math.max(0, Math.min(bins - 1, bin));
    anchor = extend ? anchor : moved;
    const [first, end] = chosen();
    chart.append(withAttributes(selection, {x: first, width: end - first}));
    withAttributes(chart, {"aria-valuenow": moved, "aria-valuetext": binsText(first, end)});
  }
  const offerChosen = () => offerBins(chart, lane, chosen()[0], chosen()[1]);

  chart.addEventListener("pointerdown", event => {
    chart.setPointerCapture(event.pointerId);
    select(binAt(event), false);
  });
  chart.addEventListener("pointermove", event => chart.hasPointerCapture(event.pointerId) && select(binAt(event), true));
  chart.addEventListener("pointerup", offerChosen);
  chart.addEventListener("focus", () => select(moved, true));
  chart.addEventListener("keydown", event => {
    const step = Math.ceil(bins / 100), bin = {ArrowLeft: moved - step, ArrowRight: moved + step, Home: 0, End: bins}[event.key];
    if (bin !== undefined && !event.altKey) select(bin, event.shiftKey);
    else if (event.key === "Enter") offerChosen();
    else return;
    event.preventDefault();
  });
  addTip(chart, event => {
    const bin = Math.max(0, Math.min(bins - 1, binAt(event)));
    return [binsText(bin, bin + 1), counted(lane.instructions[bin], "instruction"), lane.gaps[bin] > 0 && counted(lane.gaps[bin], "gap")];
  });
}

/** @param {Item} lane */
function drawLane(lane) {
  const name = lane.thread ? [lane.name, lane.thread].filter(Boolean).join(" ") : `${count(lane.threads)} other threads`;
  const headroom = data.gap_count ? 66 : 86; // gaps get a strip of their own
  const chart = shape("svg", {
    viewBox: `0 0 ${bins} 100`, preserveAspectRatio: "none", tabindex: 0, role: "slider", "aria-valuemax": bins - 1,
    "aria-valuenow": 0, "aria-label": `${name}. Arrows move, with Shift they extend, and Enter offers commands.`});
  const steps = lane.instructions.map((/** @type {number} */ instructions) =>
    `V${(instructions ? 96 - headroom * Math.min(instructions / tallest, 1) : 100).toFixed(1)}h1`);
  const marks = lane.gaps.map((/** @type {number} */ gaps, /** @type {number} */ bin) => gaps ? `M${bin + 0.5} 0V24` : "");
  chart.append(shape("path", {class: "activity", d: `M0 100${steps.join("")}V100Z`}), shape("path", {class: "gap", d: marks.join("")}));
  letSelect(chart, lane);

  const gaps = sum(lane.gaps);
  const label = button("", () => offerBins(label, lane, 0, bins), element("span.clip", name),
                       element("span.muted", `${compact(sum(lane.instructions))} instr.`,
                               gaps && element("span.bad", ` · ${counted(gaps, "gap")}`)));
  return element("div.lane", label, chart);
}

function drawTicks() {
  const LABEL_PIXELS = 56;
  const length = bins * binWidth, pixels = byId("ticks").clientWidth, step = tickStep(length, pixels), ticks = [];
  for (let at = 0; at / length * pixels <= pixels - LABEL_PIXELS; at += step) {
    ticks.push(element("span", at ? onAxis(at) : "0"));
    ticks[ticks.length - 1].style.left = `${100 * at / length}%`;
  }
  fill(byId("ticks"), ...ticks);
}

fill(byId("threads-hint"), start ? `Instructions over time, from ${start}. ` : "By each thread's own instructions. ",
     data.gap_count && element("span.bad", "Gaps are marked in red. "), "Drag, or use Shift and the arrows, to select a stretch.");
byId("lanes").append(...data.lanes.map(drawLane));
drawTicks();
addEventListener("resize", drawTicks);
