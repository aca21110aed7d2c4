// Draws charts on canvases.
import {functionTint} from "../../../../query/report/components/colours.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("../trace.js").Stretch} Stretch */
/** @typedef {import("./chart.js").Chart} Chart */

/** @type {Record<string, string>} */
export const WAIT_NAMES = {untraced: "In the kernel, or other untraced code", switched_out: "Switched out", gap: "Gap"};
const LEAST_LABELLED_ROW = 11, LEAST_LABELLED_WIDTH = 24;

/**
 * @param {string} name
 * @param {number} room in characters
 */
function shortened(name, room) {
  if (name.length <= room) return name;
  const offset = name.lastIndexOf("+0x");
  return offset > 0 ? "…" + name.slice(1 - room) : name.slice(0, room - 1) + "…";
}

export class Painter {
  /** @type {Map<string, string>} */
  colours = new Map();
  /** If set, all functions have it. */
  onlyColour = "";

  /**
   * Clears the canvas, and gives it the size of its box.
   * @param {HTMLCanvasElement} canvas
   * @param {Stretch} view
   */
  constructor(canvas, view) {
    this.view = view;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.style = getComputedStyle(canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = `10.5px ${this.variable("mono")}`;
    this.context.textBaseline = "middle";
    this.letterWidth = this.context.measureText("0").width;
    this.saturation = this.variable("frame-saturation");
    this.lightness = parseFloat(this.variable("frame-lightness"));
  }

  /** @param {string} name of a variable in the style sheet */
  variable(name) {
    const value = this.colours.get(name) ?? this.style.getPropertyValue(`--${name}`);
    this.colours.set(name, value);
    return value;
  }

  /**
   * @param {string | null} name
   * @param {string} module
   */
  colourOf(name, module) {
    if (this.onlyColour) return this.onlyColour;
    if (name === null) return this.variable("switched-out");
    const {hue, shade} = functionTint(name, module);
    return `hsl(${hue} ${this.saturation} ${this.lightness + shade}%)`;
  }

  /** @param {number} place */
  x(place) {
    const x = (place - this.view.from) / (this.view.to - this.view.from) * this.width;
    return Math.round(Math.max(-4, Math.min(x, this.width + 4)) * devicePixelRatio) / devicePixelRatio;
  }

  /**
   * @param {string} colour
   * @param {number} left
   * @param {number} right
   */
  box(colour, left, right, top = 0, height = this.height, opacity = 1) {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = colour;
    this.context.fillRect(left, top, right - left, height);
    this.context.globalAlpha = 1;
  }

  /**
   * @param {string} colour
   * @param {number} left
   * @param {number} right
   */
  hatch(colour, left, right, top = 0, height = this.height) {
    const {context} = this;
    if (right <= left) return;
    context.save();
    context.beginPath();
    context.rect(left, top, right - left, height);
    context.clip();
    context.beginPath();
    for (let x = Math.floor((left - height) / 8) * 8; x < right; x += 8) {
      context.moveTo(x, top + height);
      context.lineTo(x + height, top);
    }
    context.globalAlpha = 0.35;
    context.strokeStyle = colour;
    context.stroke();
    context.restore();
  }

  /**
   * @param {string} text
   * @param {string} colour
   * @param {number} left
   * @param {number} right
   * @param {number} middle
   */
  label(text, colour, left, right, middle) {
    const start = Math.max(left, 0) + 4, room = Math.min(right, this.width) - start - 2;
    if (room < LEAST_LABELLED_WIDTH) return;
    this.context.fillStyle = colour;
    this.context.fillText(shortened(text, Math.floor(room / this.letterWidth)), start, middle + 0.5, room);
  }

  /**
   * @param {Row} row
   * @param {string} colour
   * @param {string | null} text
   * @param {number} top
   * @param {number} height
   */
  bar(row, colour, text, top, height, textColour = this.variable("frame-text")) {
    const left = this.x(row.from), right = this.x(row.to);
    this.box(colour, left, Math.max(left + 1, right - (right - left > 3 ? 1 : 0)), top, height);
    if (text && height >= LEAST_LABELLED_ROW) this.label(text, textColour, left, right, top + height / 2);
  }

  /**
   * The stronger a bin's colour, the more of it is covered.
   * @param {Row} row
   * @param {string[]} colours for its names
   * @param {number} top
   * @param {number} height
   */
  density(row, colours, top, height, strength = 0.6) {
    const width = (row.to - row.from) / row.density.length;
    for (let bin = 0; bin < row.density.length; bin++) {
      const left = this.x(row.from + bin * width), right = this.x(row.from + (bin + 1) * width);
      if (right > left) this.box(colours[row.widest[bin]], left, right, top, height, 0.28 + strength * row.density[bin] / 100);
    }
  }

  /**
   * @param {Chart} chart
   * @param {number} top
   * @param {number} rowHeight
   */
  calls({rows, estimated}, top, rowHeight) {
    const height = rowHeight > 5 ? rowHeight - 1 : rowHeight;
    for (const row of rows.short_calls) {
      const colours = row.names.map((/** @type {Row} */ {name, module}) => this.colourOf(name, module));
      // A sample may stand for a wide stretch, and must not pass for a call.
      this.density(row, colours, top + row.depth * rowHeight, height, estimated && !this.onlyColour ? 0.25 : undefined);
    }
    for (const row of rows.call) {
      this.bar(row, this.colourOf(row.function, row.module), row.function, top + row.depth * rowHeight, height);
    }
    for (const row of rows.instruction) {
      this.bar(row, this.variable("instruction"), row.text, top + row.depth * rowHeight, height, this.variable("text"));
    }
  }

  /**
   * Waits, gaps and notes: named in a strip at the top, and lying over the calls below it.
   * @param {Chart} chart
   * @param {number} top
   * @param {number} strip its height
   * @param {number} height of both
   */
  marks({rows}, top, strip, height) {
    const bad = this.variable("bad");
    /** @param {string} kind */
    const colourOf = kind => kind === "gap" ? bad : this.variable(kind.replace("_", "-"));
    for (const row of rows.short_waits) {
      this.density(row, row.names.map((/** @type {Row} */ {name}) => colourOf(name)), top + 1, strip - 2);
    }
    for (const row of rows.wait) {
      const left = this.x(row.from), right = this.x(row.to), isGap = row.text === "gap";
      this.box(this.variable("card"), left, right, top, height, isGap ? 0.9 : 0.68);
      if (isGap) this.hatch(bad, left, right, top, height);
      if (!strip) continue;
      this.bar(row, colourOf(row.text), WAIT_NAMES[row.text], top + 1, strip - 2, this.variable(isGap ? "card" : "text"));
    }
    for (const {from, kind} of [...rows.gap, ...rows.note]) {
      const x = Math.min(this.x(from), this.width - 1), colour = kind === "gap" ? bad : this.variable("note");
      // Where gaps crowd, their lines would hide the calls.
      this.box(colour, x, x + 1, top, height, kind === "gap" && rows.gap.length > 30 ? 0.12 : 0.8);
      this.box(colour, x - 1, x + (kind === "gap" ? 2 : 8), top, Math.max(strip - 4, 4));
    }
  }
}
