// Why the selected call took longer than others of its function.
import {element, fill, nameLabel} from "../../../../query/report/components/dom.js";
import {count, counted, duration, percent} from "../../../../query/report/components/format.js";
import {positionLink} from "../actions.js";
import {askOnce} from "../ask.js";
import {callsAt, selectedCall} from "../places.js";
import {dataTable, hint, sourceText} from "./parts.js";

/** @typedef {import("../ask.js").Row} Row */

/**
 * A position means the innermost call there, which at either end of a call may be another.
 * @param {Row} call
 * @param {AbortSignal} signal
 */
async function ownPosition(call, signal) {
  for (const index of [call.index, call.end_index]) {
    const position = `${call.thread}:${index}`, innermost = (await callsAt(position, signal)).at(-1);
    if (innermost?.depth === call.depth && innermost?.index === call.index) return position;
  }
  throw new Error("The trace shows neither this call's entry nor its end, so it cannot be compared with others.");
}

/** @param {Row} wait */
function waitText({meanwhile, waker}) {
  return [...meanwhile.map((/** @type {Row} */ {thread, instructions, mostly_in: name}) =>
            element("div.muted", `meanwhile ${thread} ran ${counted(instructions, "instruction")}, mostly in ${name}`)),
          waker && element("div.muted", "probably woken (an inference) at ", positionLink(waker.position), ` by ${waker.function}`)];
}

/** @param {Row} row */
function explanation(row) {
  const byTime = row.measure === "time", branch = row.first_branch;
  /**
   * @param {string} label
   * @param {number | null} ns
   * @param {number} instructions
   */
  const figure = (label, ns, instructions) => element(
    "div", element("span.muted", label), element("b", ns !== null && `${duration(ns)} · `, `${count(instructions)} instr.`));
  /** @type {Row[]} */
  const causes = row.causes.filter((/** @type {Row} */ cause) => cause.cause !== "rest" || Math.abs(cause.share) >= 0.005);
  return [
    element("div.figures", figure(row.complete ? "This call" : "This call, which is incomplete", row.duration_ns, row.instructions),
            figure(`Typical of ${counted(row.other_calls, "other")}`, row.typical_ns, row.typical_instructions)),
    causes.length ? dataTable([">Extra", ">Share", "Cause", "Position", "Source", "Detail"], causes.map(cause => [
      byTime ? duration(cause.extra_ns) : count(cause.extra_instructions), percent(cause.share, 1),
      cause.cause.replace("_", " "), cause.position && positionLink(cause.position), sourceText(cause),
      element("div.wraps", cause.detail, cause.path.length > 2 && element("div.muted", `under ${cause.path.slice(1, -1).join(" › ")}`),
              ...cause.wait ? waitText(cause.wait) : [])]))
      : hint("This call is not measurably slower than a typical one."),
    branch ? element("p.branch", "The first branch that went another way is at ", positionLink(branch.position),
                     ` ${sourceText(branch)} in ${branch.function}: ${branch.detail}.`)
      : element("p.branch", "No branch went another way than in the typical calls.")];
}

const root = element("div.pane");

/** @type {import("./parts.js").Pane} */
export const explainPane = {
  title: "Explain",
  element: root,
  keys: ["from", "depth"],
  async fill(job) {
    const call = await selectedCall(job.signal);
    if (!call) return fill(root, hint("Select a call to see why it took longer than others of its function."));
    const body = element("div.scrolls", hint("Comparing it with the other calls…"));
    fill(root, element("div.tools", element("h2", nameLabel(call.function))), body);
    const answer = await askOnce("explain", {call: await ownPosition(call, job.signal)}, job.signal);
    fill(body, ...explanation(job.offer("Explanation", answer).rows[0]));
  },
};
