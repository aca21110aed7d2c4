// Starts the page, and has the keys that work everywhere.
import {byId} from "../../../query/report/components/dom.js";
import {clearSelection, panBy, selectStretch, stepCursor, zoomBy, zoomToSelection} from "./actions.js";
import {startHeader} from "./header.js";
import {PANE_NAMES, startPanes} from "./panes/panes.js";
import {searchOn} from "./search.js";
import {go} from "./state.js";
import {rulerThread} from "./timeline/gestures.js";
import {marks} from "./timeline/marks.js";
import {startTimeline} from "./timeline/timeline.js";
import {currentView} from "./trace.js";

const help = /** @type {HTMLDialogElement} */ (byId("help"));

/** Keys zoom around the cursor while it is in view. */
function zoomCentre() {
  const {from, to} = currentView(), place = marks.cursor?.from ?? NaN;
  return place >= from && place <= to ? place : undefined;
}

/** @type {[string[], () => void][]} */
const KEYS = [
  [["w", "+", "="], () => zoomBy(0.6, zoomCentre())],
  [["s", "-"], () => zoomBy(1 / 0.6, zoomCentre())],
  [["a"], () => panBy(-0.15)],
  [["d"], () => panBy(0.15)],
  [["0"], () => go({view: ""})],
  [["f"], zoomToSelection],
  [["m"], () => selectStretch(rulerThread(), currentView())],
  [["Escape"], clearSelection],
  [[","], () => stepCursor(-1)],
  [["."], () => stepCursor(1)],
  [["/"], () => /** @type {HTMLInputElement} */ (byId("search")).select()],
  [["n"], () => searchOn(false)],
  [["N"], () => searchOn(true)],
  [["?"], () => help.showModal()],
];

addEventListener("keydown", event => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Escape") (target.closest("#panes") ? byId("panes") : target).focus();
    if (event.key === "Escape" && document.activeElement === target) target.blur();
    return;
  }
  const pane = PANE_NAMES[Number(event.key) - 1];
  const action = pane ? () => go({pane}) : KEYS.find(([keys]) => keys.includes(event.key))?.[1];
  if (!action) return;
  event.preventDefault();
  action();
});

function listenToDivider() {
  const divider = byId("divider");
  /** @param {number} bottom of the timeline */
  function moveTo(bottom) {
    const height = Math.max(100, Math.min(bottom, innerHeight - 160) - byId("timeline").getBoundingClientRect().top);
    byId("timeline").style.height = `${height}px`;
    divider.setAttribute("aria-valuenow", String(Math.round(100 * height / innerHeight)));
  }
  divider.addEventListener("pointerdown", event => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", event => divider.hasPointerCapture(event.pointerId) && moveTo(event.clientY));
  divider.addEventListener("keydown", event => {
    const step = {ArrowUp: -40, ArrowDown: 40}[event.key];
    if (step) moveTo(byId("timeline").getBoundingClientRect().bottom + step);
  });
}

byId("show-help").addEventListener("click", () => help.showModal());
byId("close-help").addEventListener("click", () => help.close());
listenToDivider();
startHeader();
startTimeline();
startPanes();
document.body.dataset.started = "";
