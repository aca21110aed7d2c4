// The commands that dig deeper, and the panel that offers them.
import {commandLine} from "../components/command_line.js";
import {byId, fill} from "../components/dom.js";
import {allFunctions, data, measured} from "./data.js";

/** @typedef {[string, string[]]} Command what it answers, and its words */

export const wholeRange = Object.entries(data.range).filter(([, text]) => text)
  .flatMap(([option, text]) => ["--" + option, text]);

/**
 * @param {string} name
 * @param {string[]} words
 */
export function command(name, ...words) {
  return ["tracedb", name, data.store.startsWith("-") ? "./" + data.store : data.store, ...words];
}

/**
 * A call is given by its position, since names can be shared and calls can tie.
 * @param {string} label
 * @param {import("./data.js").Item | undefined} row of the top functions
 * @param {string} [position]
 * @returns {Command[]} none if there is no other call to compare it with
 */
export function explainCommand(label, row, position = row?.slowest[0]?.from) {
  return position && row?.measured > 1 ? [[label, command("explain", position)]] : [];
}

/**
 * @param {{id: number, name: string, altered: boolean}} named
 * @returns {Command[]}
 */
export function functionCommands({id, name, altered}) {
  const explain = explainCommand("Why the slowest is slow", measured.get(id));
  if (altered) {
    return [["Where it was entered", command("sql", `SELECT * FROM function_entries WHERE function_id = ${id}`)], ...explain];
  }
  const namesakes = allFunctions.filter(other => other.name === name).length;
  const whose = namesakes > 1 ? `, of all ${namesakes} so named` : "";
  /**
   * @param {string} verb
   * @param {string[]} options
   */
  const about = (verb, ...options) => name.startsWith("-")
    ? command(verb, ...wholeRange, ...options, "--", name) : command(verb, name, ...wholeRange, ...options);
  return [[`Latency by caller${whose}`, about("latency", "--by", "caller")],
          [`Calls in order${whose}`, about("calls", "--count", "20")], ...explain];
}

/**
 * @param {string[]} range
 * @returns {Command[]}
 */
export const rangeCommands = range => [
  ["Call tree", command("tree", ...range, "--merge")],
  ["Loops and patterns", command("outline", ...range)],
  ["Timeline for Perfetto", command("export", ...range, "--format", "perfetto", "-o", "trace.pftrace")],
];

const dock = byId("dock"), dockTitle = byId("dock-title"), dockCommands = byId("dock-commands");
/** @type {HTMLElement | SVGElement | undefined} */
let opener;

function closeDock() {
  dock.hidden = true;
  opener?.focus({preventScroll: true});
}

/**
 * Opens the panel below the part of the page that was used, so that it covers nothing.
 * @param {HTMLElement | SVGElement} source gets the focus back
 * @param {string} title
 * @param {Command[]} commands
 */
export function offer(source, title, commands) {
  const top = source.getBoundingClientRect().top;
  opener = source;
  dockTitle.textContent = title;
  fill(dockCommands, ...commands.map(each => commandLine(...each)));
  source.closest("#figures, .entry, #lanes-box, #flame-box, .panels, #note-list")?.after(dock);
  dock.hidden = false;
  scrollBy(0, source.getBoundingClientRect().top - top); // the panel may have left a place above
  dock.focus({preventScroll: true});
  dock.scrollIntoView({block: "nearest"});
}

byId("dock-close").addEventListener("click", closeDock);
addEventListener("keydown", event => event.key === "Escape" && !dock.hidden && closeDock());
