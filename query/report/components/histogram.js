// How many calls took how long. Heights are on a log scale, so that one outlier shows beside a
// million usual calls.
import {addTip, button, element, withAttributes} from "./dom.js";
import {compact, count, counted, duration} from "./format.js";

/** @typedef {{from: number, below: number, count: number}} Bucket */

/**
 * @param {Bucket[]} buckets
 * @param {string} measure "time" or "instructions"
 * @param {(bucket: Bucket) => void} [onChoice] makes the bars buttons
 */
export function histogramBars(buckets, measure, onChoice) {
  const edge = measure === "time" ? duration : count;
  const most = Math.log1p(Math.max(...buckets.map(bucket => bucket.count)));
  return element("div.bars", ...buckets.map(bucket => {
    const bar = element("i");
    const lines = [counted(bucket.count, "call"), `from ${edge(bucket.from)}, below ${edge(bucket.below)}`];
    const slot = onChoice && bucket.count
      ? withAttributes(button("", () => onChoice(bucket), bar), {"aria-label": lines.join(" ")})
      : element("div", bar);
    bar.style.height = bucket.count ? `max(2px, ${100 * Math.log1p(bucket.count) / most}%)` : "0";
    addTip(slot, () => lines);
    return slot;
  }));
}

/**
 * With its axis.
 * @param {Bucket[]} buckets
 * @param {string} measure
 * @param {(bucket: Bucket) => void} [onChoice]
 */
export function histogram(buckets, measure, onChoice) {
  const every = Math.ceil(buckets.length / 4);
  /** @param {number} edge */
  const text = edge => measure === "time" && edge ? duration(edge) : edge < 1e5 ? count(edge) : compact(edge);
  const edges = buckets.map(({from}, at) =>
    element("span", !(at % every) && (!at || at + every / 2 <= buckets.length) && text(from)));
  return element("div.histogram", histogramBars(buckets, measure, onChoice), element("div.edges", ...edges));
}
