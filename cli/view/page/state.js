// What is on screen. It lives in the URL's fragment, so that Back, reloading and links work.

const DEFAULTS = {
  axis: "", // "time" or "instructions"
  view: "", // "FROM~TO" on the axis
  toggled: "", // the threads whose lanes are not folded as usual, with commas
  from: "", // the selection, as --from and --to take it
  to: "",
  depth: "", // if the selection is a call, its depth
  at: "", // the cursor, as THREAD:INDEX
  pane: "flame",
  function: "",
  bucket: "", // "FROM~BELOW" of the function's histogram
  weight: "", // "time" or "instructions"
  inverted: "",
  filter: "",
  sort: "self",
  sql: "",
};

/** @typedef {typeof DEFAULTS} State */
const KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));

/** @param {string} fragment */
export function parseState(fragment) {
  const given = new URLSearchParams(fragment.replace(/^#/, "")), parsed = {...DEFAULTS};
  for (const key of KEYS) parsed[key] = given.get(key) ?? parsed[key];
  return parsed;
}

export const state = parseState(location.hash);

/** @type {{keys: (keyof State)[], listener: () => void}[]} */
const watchers = [];

/**
 * @param {(keyof State)[]} keys
 * @param {() => void} listener
 */
export function watch(keys, listener) {
  watchers.push({keys, listener});
}

/** @param {Partial<State>} changes */
function apply(changes) {
  const changed = KEYS.filter(key => key in changes && changes[key] !== state[key]);
  Object.assign(state, changes);
  for (const {keys, listener} of watchers) if (keys.some(key => changed.includes(key))) listener();
}

/** @param {State} shown */
function fragmentOf(shown) {
  const pairs = KEYS.filter(key => shown[key] !== DEFAULTS[key]).map(key => [key, shown[key]]);
  return "#" + String(new URLSearchParams(pairs)).replaceAll("%3A", ":").replaceAll("%7E", "~");
}

// Browsers limit how often the history may change.
const WRITE_EVERY_MS = 120;
let writer = 0;

function writeUrl() {
  clearTimeout(writer);
  writer = 0;
  history.replaceState(null, "", fragmentOf(state));
}

/**
 * A step that Back undoes.
 * @param {Partial<State>} changes
 */
export function go(changes) {
  const fragment = fragmentOf({...state, ...changes});
  if (writer) writeUrl();
  if (fragment !== fragmentOf(state)) history.pushState(null, "", fragment);
  apply(changes);
}

const PAUSE_MS = 1500;
let lastAdjusted = -PAUSE_MS;

/**
 * A small change, such as a turn of the wheel. Those without a pause between them are one step.
 * @param {Partial<State>} changes
 */
export function adjust(changes) {
  const paused = performance.now() - lastAdjusted > PAUSE_MS;
  lastAdjusted = performance.now();
  if (paused) return go(changes);
  writer ||= setTimeout(writeUrl, WRITE_EVERY_MS);
  apply(changes);
}

addEventListener("popstate", () => apply(parseState(location.hash)));

/** The selection as the arguments of a question. */
export const selectedRange = () => ({from: state.from, to: state.to});
