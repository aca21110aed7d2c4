// Questions to the server, which has the same ones as the command line.

/** @typedef {Record<string, any>} Row as --json prints it; numbers from 2^53 on are text */
/** @typedef {Record<string, string | number | boolean | undefined>} Arguments */
/** @typedef {{rows: Row[], notices: string[], truncated: boolean, command: string[]}} Answer */

/**
 * @param {string} question
 * @param {Arguments} given false, "" and undefined are left out
 */
function urlOf(question, given) {
  const pairs = Object.entries(given).filter(([, value]) => value || value === 0);
  return `ask/${question}?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}`;
}

let waiting = 0;

/**
 * Marks the page as busy meanwhile.
 * @template T
 * @param {Promise<T>} work
 */
export async function whileBusy(work) {
  waiting++;
  document.body.dataset.busy = "";
  try {
    return await work;
  } finally {
    waiting--;
    // What follows from an answer is asked before the next task.
    setTimeout(() => waiting || delete document.body.dataset.busy);
  }
}

/**
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<Answer>}
 */
async function send(url, options) {
  const response = await fetch(url, options).catch(failure => {
    throw options.signal?.aborted ? failure : new Error("The server does not answer. Is `tracedb view` still running?");
  });
  if (response.headers.get("Content-Type") !== "application/json") throw new Error(await response.text());
  const answer = await response.json();
  options.signal?.throwIfAborted();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/**
 * Aborting the signal also stops the server's work.
 * @param {string} question
 * @param {Arguments} given
 * @param {AbortSignal} [signal]
 */
export const ask = (question, given = {}, signal = undefined) => whileBusy(send(urlOf(question, given), {signal}));

/** @param {Arguments} given as for `tracedb note` */
export const writeNote = given => whileBusy(send(urlOf("note", given), {method: "POST"}));

const MOST_KEPT_ANSWERS = 300, MOST_KEPT_ROWS = 300000;
/** @type {Map<string, Answer>} */
const kept = new Map();

/**
 * For answers that never change.
 * @param {string} question
 * @param {Arguments} given
 * @param {AbortSignal} [signal]
 */
export async function askOnce(question, given = {}, signal = undefined) {
  const url = urlOf(question, given), answer = kept.get(url) ?? await ask(question, given, signal);
  kept.delete(url);
  let rows = [...kept.values()].reduce((all, each) => all + each.rows.length, 0);
  for (const [oldest, each] of kept) {
    if (rows < MOST_KEPT_ROWS && kept.size < MOST_KEPT_ANSWERS) break;
    rows -= each.rows.length;
    kept.delete(oldest);
  }
  kept.set(url, answer);
  signal?.throwIfAborted();
  return answer;
}

/** Gives signals, each of which ends the one before. */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/** @param {unknown} failure */
export const wasCancelled = failure => failure instanceof DOMException && failure.name === "AbortError";

/** @param {unknown} failure */
export const messageOf = failure => failure instanceof Error ? failure.message : String(failure);

/** @param {string} text */
export const sqlText = text => `'${text.replaceAll("'", "''")}'`;
