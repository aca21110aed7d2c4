// What the panes share.
import {element, withAttributes} from "../../../../query/report/components/dom.js";
import {baseName} from "../../../../query/report/components/format.js";
import {askOnce, messageOf, wasCancelled} from "../ask.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("../ask.js").Answer} Answer */
/** @typedef {import("../../../../query/report/components/dom.js").Child} Child */
/** @typedef {import("../../../../query/report/components/function_table.js").Costs} Costs */

/**
 * @typedef {object} Job one filling of a pane
 * @property {AbortSignal} signal
 * @property {(label: string, answer: Answer) => Answer} offer shows the answer's command and notices
 * @property {(text: string) => void} mark says that what is shown is no exact answer; "" ends that
 */

/**
 * @typedef {object} Pane
 * @property {string} title
 * @property {HTMLElement} element
 * @property {(keyof import("../state.js").State)[]} keys of the state that it shows
 * @property {(job: Job) => Promise<unknown>} fill
 * @property {() => string} [identity] it is filled again only when this changes; by default, the keys' values
 * @property {boolean} [showsNotes]
 */

/** @param {Child[]} children */
export const hint = (...children) => element("p.hint", ...children);

/**
 * @param {string[]} headings one that starts with ">" is for numbers; one with "*" gets the spare room
 * @param {Child[][]} rows
 */
export function dataTable(headings, rows) {
  const classes = headings.map(heading => ({">": ".number", "*": ".rest"})[heading[0]] ?? "");
  return element("table.data",
    element("thead", element("tr", ...headings.map((heading, at) => element("th" + classes[at], heading.replace(/^[>*]/, ""))))),
    element("tbody", ...rows.map(cells => element("tr", ...cells.map((cell, at) => element("td" + classes[at], cell))))));
}

/**
 * A part of a pane, which is filled when its own answer comes, and fails by itself.
 * @param {string} title
 * @param {Promise<Child[]>} content
 */
export function part(title, content) {
  const body = element("div.part-body", hint("Reading…"));
  const done = content.catch(failure => wasCancelled(failure) ? Promise.reject(failure) : [hint(messageOf(failure))])
    .then(children => {
      body.replaceChildren(...element("div", ...children).childNodes);
      const current = /** @type {HTMLElement | null} */ (body.querySelector(".current"));
      if (current) body.scrollTop = current.offsetTop - body.clientHeight / 3;
    });
  return {element: withAttributes(element("section.part", element("h3", title), body), {"aria-label": title}), done};
}

/** @param {Row} row */
export const sourceText = ({file, line}) => file ? `${baseName(file)}:${line ?? "?"}` : "";

/**
 * @param {Row} row of `functions`, a merged `tree` or `estimate`
 * @returns {Costs & {depth: number}}
 */
export const costsOf = row => ({
  name: row.function, module: baseName(row.module), calls: row.entries ?? row.calls ?? null, depth: row.depth,
  self: row.self_instructions, total: row.total_instructions, selfTime: row.self_ns ?? 0, totalTime: row.total_ns ?? 0});

/**
 * Shows an estimate, if it has enough samples and comes before the exact answer.
 * @template T
 * @param {Job} job
 * @param {import("../ask.js").Arguments} given for `estimate`
 * @param {(rows: Row[]) => void} showEstimate
 * @param {Promise<T>} exact
 */
export async function estimateUntil(job, given, showEstimate, exact) {
  const LEAST_SAMPLES = 20;
  let isDone = false;
  askOnce("estimate", given, job.signal).then(({rows}) => {
    const samples = rows.reduce((all, row) => all + (row.depth ? 0 : row.samples), 0);
    if (isDone || samples < LEAST_SAMPLES) return;
    showEstimate(rows);
    job.mark(`Estimate from ${samples} stacks; replaying…`);
  }, () => {}); // the exact question reports whatever is wrong
  try {
    return await exact;
  } finally {
    isDone = true;
    job.mark("");
  }
}
