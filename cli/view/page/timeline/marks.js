// Where the selection and the cursor are on the axis.
import {tellFailure} from "../actions.js";
import {latestOnly} from "../ask.js";
import {stretchOf, stretchOfRange} from "../places.js";
import {selectedRange, state} from "../state.js";
import {parsePosition} from "../trace.js";

/** @typedef {import("../ask.js").Row} Row */
/** @typedef {import("../trace.js").Stretch & {thread?: Row, depth?: number}} Mark without a thread, of all */

/** @type {{selection?: Mark, cursor?: Mark, dragged?: Mark}} */
export const marks = {};

const nextPlacing = latestOnly();

/** Resolves once they are placed. */
export async function placeMarks() {
  const signal = nextPlacing();
  try {
    const [selection, cursor] = await Promise.all([stretchOfRange(selectedRange(), signal), stretchOf(state.at, signal)]);
    if (signal.aborted) return;
    marks.selection = selection && {
      ...selection, thread: parsePosition(state.from)?.thread, depth: state.depth ? Number(state.depth) : undefined};
    marks.cursor = cursor && {...cursor, thread: parsePosition(state.at)?.thread};
  } catch (failure) {
    tellFailure(failure);
  }
}

/**
 * @param {import("./painter.js").Painter} painter
 * @param {(mark: Mark) => boolean} applies
 */
export function paintMarks(painter, applies) {
  const accent = painter.variable("accent"), stretch = marks.dragged ?? marks.selection;
  if (stretch && applies(stretch)) {
    const left = painter.x(stretch.from), right = Math.max(painter.x(stretch.to), left + 1);
    painter.box(accent, left, right, 0, painter.height, stretch.depth === undefined ? 0.14 : 0.06);
    for (const x of [left, right - 1]) painter.box(accent, x, x + 1, 0, painter.height, 0.7);
  }
  if (marks.cursor && applies(marks.cursor)) {
    const left = painter.x(marks.cursor.from), text = painter.variable("text");
    painter.box(text, left, painter.x(marks.cursor.to), 0, painter.height, 0.1);
    painter.box(text, left, left + 1, 0, painter.height, 0.85);
  }
}
