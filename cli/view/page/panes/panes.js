// The tabs. Only the pane that shows asks anything, and what it no longer needs is cancelled.
import {commandLine} from "../../../../query/report/components/command_line.js";
import {button, byId, element, fill, withAttributes} from "../../../../query/report/components/dom.js";
import {latestOnly, messageOf, wasCancelled} from "../ask.js";
import {go, state, watch} from "../state.js";
import {explainPane} from "./explain.js";
import {flamePane} from "./flame.js";
import {functionPane} from "./function.js";
import {functionsPane} from "./functions.js";
import {notesPane} from "./notes.js";
import {positionPane} from "./position.js";
import {sqlPane} from "./sql.js";

/** @typedef {import("./parts.js").Pane} Pane */

/**
 * @typedef {object} Filling what a pane was last asked to show, and what came of it
 * @property {string} identity
 * @property {boolean} isDone
 * @property {Map<string, import("../ask.js").Answer>} answers
 * @property {string} mark
 * @property {string} failure
 */

const PANES = new Map(Object.entries({
  flame: flamePane, functions: functionsPane, function: functionPane, position: positionPane, explain: explainPane,
  sql: sqlPane, notes: notesPane}));
export const PANE_NAMES = [...PANES.keys()];

/** @type {Map<Pane, Filling>} */
const fillings = new Map();
const nextFilling = latestOnly();
const shownPane = () => PANES.get(state.pane) ?? flamePane;
const tabs = [...PANES].map(([name, pane]) =>
  withAttributes(button("", () => go({pane: name}), pane.title), {role: "tab", id: `tab-${name}`, "aria-controls": "panes"}));
/** @type {Filling | undefined} */
let running;
// Of a pane's commands, the first of these is shown.
const favourites = ["Call tree", "Latency", "Stack", "Notes"];

/** @param {Map<string, import("../ask.js").Answer>} answers */
function showCommands(answers) {
  const labels = [...answers.keys()].sort(), label = favourites.find(each => answers.has(each)) ?? labels[0];
  const picker = withAttributes(document.createElement("select"), {"aria-label": "Which command"});
  picker.append(...labels.map(each => new Option(each, each, false, each === label)));
  const line = () => commandLine("", answers.get(picker.value)?.command ?? []);
  picker.addEventListener("change", () => {
    favourites.unshift(picker.value);
    picker.nextElementSibling?.replaceWith(line());
  });
  picker.hidden = labels.length < 2;
  fill(byId("commands"), labels.length && picker, labels.length && line());
}

function showOutcome() {
  const pane = shownPane(), filling = fillings.get(pane);
  if (!filling) return;
  const notices = [...filling.answers.values()].flatMap(answer => answer.notices);
  pane.element.classList.toggle("estimated", Boolean(filling.mark));
  // Until its first answer, a pane still has what it showed before.
  pane.element.classList.toggle("outdated", pane !== sqlPane && !filling.mark && !filling.answers.size &&
                                            (!filling.isDone || Boolean(filling.failure)));
  byId("panes").setAttribute("aria-busy", String(!filling.isDone));
  byId("pane-mark").textContent = filling.mark;
  byId("pane-failure").textContent = filling.failure;
  fill(byId("notices"), ...[...new Set(notices)].map(text => withAttributes(element("p.clip", text), {title: text})));
  showCommands(filling.answers);
}

/**
 * @param {Pane} pane
 * @param {string} identity
 * @param {AbortSignal} signal
 */
async function fillPane(pane, identity, signal) {
  /** @type {Filling} */
  const filling = running = {identity, isDone: false, answers: new Map(), mark: "", failure: ""};
  fillings.set(pane, filling);
  showOutcome();
  try {
    await pane.fill({
      signal,
      offer(label, answer) {
        filling.answers.set(label, answer);
        showOutcome();
        return answer;
      },
      mark(text) {
        filling.mark = text;
        showOutcome();
      },
    });
  } catch (failure) {
    if (!wasCancelled(failure)) filling.failure = messageOf(failure);
  }
  filling.isDone = !signal.aborted;
  showOutcome();
}

function update() {
  const pane = shownPane(), filling = fillings.get(pane);
  const identity = pane.identity?.() ?? JSON.stringify(pane.keys.map(key => state[key]));
  const hadFocus = byId("panes").contains(document.activeElement);
  [...PANES.values()].forEach((each, at) => {
    each.element.hidden = each !== pane;
    withAttributes(tabs[at], {"aria-selected": each === pane, tabindex: each === pane ? 0 : -1});
  });
  const isCurrent = filling?.identity === identity;
  if (isCurrent && (filling === running || filling.isDone)) {
    if (filling !== running && !running?.isDone) nextFilling();
    running = filling;
    showOutcome();
  } else {
    fillPane(pane, identity, nextFilling());
  }
  if (hadFocus && !pane.element.contains(document.activeElement)) byId("panes").focus();
}

export function startPanes() {
  byId("tabs").append(...tabs);
  byId("tabs").addEventListener("keydown", event => {
    const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
    const tab = step && !event.altKey && tabs.at((tabs.findIndex(each => each === event.target) + step) % tabs.length);
    if (!tab) return;
    tab.click();
    tab.focus();
  });
  byId("panes").append(...[...PANES.values()].map(pane => pane.element));
  watch(["pane", ...[...PANES.values()].flatMap(pane => pane.keys)], update);
  addEventListener("paneoutdated", update);
  addEventListener("noteschanged", () => {
    for (const pane of PANES.values()) if (pane.showsNotes) fillings.delete(pane);
    update();
  });
  update();
}
