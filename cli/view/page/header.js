// The lines around the timeline: the store, the axis, and what is selected.
import {followTheme} from "../../../query/report/components/colours.js";
import {button, byId, choice, element, fill} from "../../../query/report/components/dom.js";
import {baseName, compact, counted, duration} from "../../../query/report/components/format.js";
import {act, clearSelection, functionLink, positionLink, tellFailure, zoomBy, zoomToSelection} from "./actions.js";
import {latestOnly} from "./ask.js";
import {selectedCall} from "./places.js";
import {go, state, watch} from "./state.js";
import {repaint} from "./timeline/timeline.js";
import {hasClock, info, isTimeAxis, parsePosition, paths, placeOfTime, threads} from "./trace.js";

function showStore() {
  document.title = `${baseName(paths.store)} – tracedb`;
  byId("title").textContent = baseName(paths.store);
  byId("title").title = [info.command, info.cpu, info.host].filter(Boolean).join("\n");
  byId("summary").textContent = [`${compact(info.instructions)} instructions`, hasClock ? duration(info.duration_ns) : "no clock",
                                 counted(threads.length, "thread")].join(" · ");
  fill(byId("problems"), !info.finished && element("span.estimate", "Partial store"),
       info.errors && button(".badge", () => go({pane: "notes", from: "", to: "", depth: ""}), counted(info.errors, "gap")));
}

const nextDescription = latestOnly();

async function describeSelection() {
  const call = await selectedCall(nextDescription()), first = parsePosition(state.from), last = parsePosition(state.to);
  const time = /^\d+\.\d{9}s$/;
  /** @param {string} text */
  const place = text => placeOfTime(text.replace(/\D/g, ""));
  const size = call ? [call.duration_ns !== null && duration(call.duration_ns), counted(call.instructions, "instruction"),
                       !call.complete && "incomplete"]
    : first && last ? [counted(last.index - first.index + 1, "instruction")]
    : time.test(state.from) && time.test(state.to) ? [duration(place(state.to) - place(state.from) + 1), "all threads"] : [];
  if (!state.from && !state.to) {
    return fill(byId("selection"), element("b", "Whole trace"),
                element("span.muted.clip.minor", "Click a call, or drag with Shift, to select"));
  }
  fill(byId("selection"), call ? functionLink(call.function) : element("b", "Stretch"),
       element("span.muted.clip", size.filter(Boolean).join(" · ")),
       element("span.minor", first ? positionLink(state.from) : element("span.mono", state.from)),
       button(".plain", zoomToSelection, "Zoom"), button(".plain", clearSelection, "Clear"));
}

export function startHeader() {
  const axis = choice({time: "Time", instructions: "Instructions"}, chosen => {
    if ((chosen === "time") === isTimeAxis()) return;
    go({axis: chosen, view: ""});
    if (state.from) zoomToSelection();
  });
  const showAxis = () => axis.show(isTimeAxis() ? "time" : "instructions");
  const showSelection = () => describeSelection().catch(tellFailure);
  axis.element.hidden = !hasClock;
  byId("zoom").before(axis.element);
  byId("zoom-in").addEventListener("click", () => zoomBy(0.4));
  byId("zoom-out").addEventListener("click", () => zoomBy(2.5));
  byId("zoom-all").addEventListener("click", () => act(async () => ({view: ""})));
  followTheme(byId("theme"), repaint);
  watch(["axis"], showAxis);
  watch(["from", "to", "depth"], showSelection);
  showStore();
  showAxis();
  showSelection();
}
