// The notes, and the gaps of the selection.
import {button, element, fill, withAttributes} from "../../../../query/report/components/dom.js";
import {positionLink, tell, tellFailure} from "../actions.js";
import {ask, askOnce, writeNote} from "../ask.js";
import {selectedRange, state} from "../state.js";
import {positionOf} from "../trace.js";
import {dataTable, hint, part} from "./parts.js";

/** @typedef {import("./parts.js").Job} Job */

const MOST_ROWS = 500;

/** @param {import("../ask.js").Arguments} given */
const change = given => writeNote(given).then(() => dispatchEvent(new Event("noteschanged")));

export function noteForm() {
  const label = "Note at the cursor";
  const box = withAttributes(document.createElement("input"), {placeholder: label, "aria-label": label});
  function add() {
    if (!state.at) tell("A note needs a position: click in a lane first.");
    else if (box.value.trim()) change({position: state.at, text: box.value}).then(() => box.value = "", tellFailure);
  }
  box.addEventListener("keydown", event => event.key === "Enter" && add());
  return element("div.note-form", box, button(".plain", add, "Add note"));
}

/** @param {Job} job */
async function notes(job) {
  const {rows, truncated} = job.offer("Notes", await ask("notes", {"max-rows": MOST_ROWS}, job.signal));
  /** @param {number} id */
  const remover = id => button(".plain", pressed => {
    if (pressed.textContent === "Remove") pressed.textContent = "Really remove";
    else change({remove: id}).catch(tellFailure);
  }, "Remove");
  return [rows.length ? dataTable(["Position", "*Note", "Author", ""], rows.map(note =>
    [positionLink(positionOf(note)), element("div.note", note.text), element("span.muted", note.author), remover(note.id)]))
    : hint("None. A note is kept in the store, for whoever opens it next."),
  truncated && hint(`These are the first ${MOST_ROWS}.`)];
}

/** @param {Job} job */
async function gaps(job) {
  const {rows, truncated} = job.offer("Gaps", await askOnce("errors", {...selectedRange(), "max-rows": MOST_ROWS}, job.signal));
  return [rows.length ? dataTable(["Position", "Kind", "*Cause"], rows.map(gap =>
    [positionLink(positionOf(gap)), element("span.bad", gap.kind), element("div.wraps", gap.message)])) : hint("None."),
  truncated && hint(`These are the first ${MOST_ROWS}; select a stretch to see others.`)];
}

const columns = element("div.columns");

/** @type {import("./parts.js").Pane} */
export const notesPane = {
  title: "Notes and gaps",
  element: element("div.pane", element("div.tools", noteForm()), columns),
  keys: ["from", "to"],
  showsNotes: true,
  async fill(job) {
    const parts = [part("Notes", notes(job)), part(state.from ? "Gaps in the selection" : "Gaps", gaps(job))];
    fill(columns, ...parts.map(each => each.element));
    await Promise.all(parts.map(each => each.done));
  },
};
