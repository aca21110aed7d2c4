// A table of functions that filters and sorts over all of them, and shows a page at a time.
import {swatch} from "./colours.js";
import {button, element, fill, nameLabel, withAttributes} from "./dom.js";
import {count, counted, duration, percent} from "./format.js";

/**
 * @typedef {object} Costs
 * @property {string} name
 * @property {string} module
 * @property {number | null} calls null if it is not known
 * @property {number} self instructions
 * @property {number} total
 * @property {number} selfTime nanoseconds
 * @property {number} totalTime
 */

/**
 * @template {Costs} Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {keyof Costs} [key] what it sorts by
 * @property {(row: Row) => HTMLElement} cell
 * @property {boolean} [minor] whether a narrow screen does without it
 */

/**
 * Whether a name has the text in it, whatever the case.
 * @param {string} text
 */
export function nameFilter(text) {
  const wanted = text.trim().toLowerCase();
  return (/** @type {{name: string}} */ row) => row.name.toLowerCase().includes(wanted);
}

/**
 * @param {number} instructions of the whole range
 * @param {boolean} timed
 * @returns {Column<Costs>[]}
 */
export function costColumns(instructions, timed) {
  /** @param {number} part */
  function shareCell(part) {
    const cell = element("td.share", percent(part, instructions));
    cell.title = counted(part, "instruction");
    cell.style.setProperty("--share", String(part / instructions));
    return cell;
  }
  /** @param {Costs} row */
  const nameCell = ({name, module}) =>
    withAttributes(element("td", element("div.named", swatch(module), nameLabel(name))), {title: `${name}\n${module}`});
  /** @type {Column<Costs>[]} */
  const times = [
    {heading: "Self time", key: "selfTime", cell: row => element("td", duration(row.selfTime)), minor: true},
    {heading: "Total time", key: "totalTime", cell: row => element("td", duration(row.totalTime)), minor: true}];
  return [
    {heading: "Function", key: "name", cell: nameCell},
    {heading: "Calls", key: "calls", cell: row => element("td.calls", row.calls === null ? "–" : count(row.calls))},
    {heading: "Self", key: "self", cell: row => shareCell(row.self)},
    {heading: "Total", key: "total", cell: row => shareCell(row.total)},
    ...timed ? times : []];
}

/** @template {Costs} Row */
export class FunctionTable {
  /** @type {Row[]} */
  rows = [];
  /** @type {Column<Row>[]} */
  columns = [];
  /** @type {keyof Costs} */
  order = "self";
  filter = "";
  head = element("thead");
  body = element("tbody");
  foot = element("div.footing");
  element = element("div", element("table.functions", this.head, this.body), this.foot);

  /**
   * @param {object} options
   * @param {number} options.page how many rows to show at first
   * @param {(row: Row, line: HTMLElement) => void} options.choose
   * @param {(order: keyof Costs) => void} [options.sorted]
   */
  constructor(options) {
    this.options = options;
    this.body.addEventListener("keydown", event => this.move(event));
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const lines = /** @type {HTMLElement[]} */ ([...this.body.querySelectorAll("tr.function")]);
    const at = lines.indexOf(/** @type {HTMLElement} */ (event.target));
    const next = {ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: lines.length - 1}[event.key];
    if (at < 0) return;
    if (event.key === "Enter") {
      lines[at].click();
    } else if (next !== undefined && lines[next]) {
      lines[at].tabIndex = -1;
      lines[next].tabIndex = 0;
      lines[next].focus();
      event.preventDefault();
    }
  }

  /** @param {Column<Row>} column */
  heading({heading, key, minor}) {
    const sort = key && button("", () => {
      this.order = key;
      this.draw();
      /** @type {HTMLElement} */ (this.head.querySelector("[aria-sort] button")).focus();
      this.options.sorted?.(key);
    }, heading);
    const cell = element(minor ? "th.minor" : "th", sort || heading);
    if (key === this.order) cell.setAttribute("aria-sort", key === "name" ? "ascending" : "descending");
    return cell;
  }

  /**
   * @param {Row} row
   * @param {boolean} isFirst
   */
  line(row, isFirst) {
    const line = element("tr.function", ...this.columns.map(({cell, minor}) => {
      const made = cell(row);
      made.classList.toggle("minor", Boolean(minor));
      return made;
    }));
    line.tabIndex = isFirst ? 0 : -1;
    line.addEventListener("click", () => this.options.choose(row, line));
    return line;
  }

  draw(shown = this.options.page) {
    const {order} = this;
    const rows = this.rows.filter(nameFilter(this.filter)).sort(order === "name"
      ? (a, b) => Number(a.name > b.name) - Number(a.name < b.name)
      : (a, b) => Number(b[order]) - Number(a[order]));
    fill(this.head, element("tr", ...this.columns.map(column => this.heading(column))));
    fill(this.body, ...rows.slice(0, shown).map((row, at) => this.line(row, !at)));
    const among = rows.length < this.rows.length ? ` that match, among ${count(this.rows.length)}` : "";
    fill(this.foot,
         element("span.muted", `${count(Math.min(shown, rows.length))} of ${counted(rows.length, "function")}${among}`),
         shown < rows.length && button(".plain", () => {
           this.draw(shown * 3);
           /** @type {HTMLElement} */ (this.body.children[shown]).focus();
         }, "Show more"));
  }
}
