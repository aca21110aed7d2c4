// Numbers as text.

/** @param {number[]} numbers */
export const sum = numbers => numbers.reduce((a, b) => a + b, 0);

const grouped = new Intl.NumberFormat("en-US");

/** @param {number} number */
export const count = number => grouped.format(number);

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {number} value
 * @param {string[]} units each a thousand times the one before
 */
export function scaled(value, units, digits = 3) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(digits))} ${units[unit]}`.trim();
}

/** @param {number} ns */
export const duration = (ns, digits = 3) => scaled(ns, ["ns", "µs", "ms", "s"], digits);

/**
 * A clock cannot tell apart what is shorter than one of its steps.
 * @param {number} ns
 * @param {number} step
 */
export const measuredTime = (ns, step) => ns < step ? `<${duration(step)}` : duration(ns);

/** @param {number} number */
export const compact = (number, digits = 3) => scaled(number, ["", "k", "M", "G", "T"], digits);

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share && share < 0.05 ? "<0.1%" : share.toFixed(1) + "%";
}

/**
 * As a position spells it. Nanoseconds since boot can be too many for a number.
 * @param {bigint} ns
 */
export function timeText(ns) {
  const digits = String(ns).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9)}s`;
}

/**
 * The round distance between the labels of an axis that leaves each enough room.
 * @param {number} length
 * @param {number} pixels
 */
export function tickStep(length, pixels) {
  const least = Math.max(1, length * 84 / Math.max(pixels, 84));
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find(factor => power * factor >= least) ?? 10);
}

/** @param {string | null} path */
export const baseName = path => path?.slice(path.lastIndexOf("/") + 1) ?? "";
