// What the sections share. Text from the trace reaches the page only as text nodes.
"use strict";

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const sum = numbers => numbers.reduce((a, b) => a + b, 0);

// element("p.muted", "text", child, ...)
function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

function button(spec, onClick, ...children) {
  const made = element("button" + spec, ...children);
  made.addEventListener("click", onClick);
  return made;
}

// Numbers

const count = number => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value >= 1000 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`.trim();
}

const duration = ns => scaled(ns, ["ns", "µs", "ms", "s"]);
const compact = number => scaled(number, ["", "k", "M", "G", "T"]);

function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share && share < 0.05 ? "<0.1%" : share.toFixed(1) + "%";
}

// The colours of modules

const hues = new Map();

function paint(target, module) {
  const palette = [216, 32, 165, 252, 352, 190, 75, 305];
  if (!hues.has(module)) hues.set(module, palette[hues.size] ?? hues.size * 137 % 360);
  target.style.setProperty("--hue", hues.get(module));
  return target;
}

const swatch = module => paint(element("span.swatch"), module);

// Commands. Each is [what it answers, command line].

const quote = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const wholeRange = Object.entries(data.range).filter(([, text]) => text)
  .flatMap(([option, text]) => ["--" + option, text]);

function command(name, ...words) {
  const store = data.store.startsWith("-") ? "./" + data.store : data.store;
  return ["tracedb", name, store, ...words].map(quote).join(" ");
}

// Explaining a call takes others to compare it with.
function functionCommands({id, name, altered}, calls) {
  if (altered) {
    return [["Where it was entered",
             command("sql", `SELECT * FROM function_entries WHERE function_id = ${id}`)]];
  }
  const about = (verb, ...options) => name.startsWith("-")
    ? command(verb, ...wholeRange, ...options, "--", name)
    : command(verb, name, ...wholeRange, ...options);
  return [["Latency by caller", about("latency", "--by", "caller")],
          ["Its calls in order", about("calls", "--count", "20")],
          calls > 1 && ["Why the slowest is slow", about("explain")]].filter(Boolean);
}

const rangeCommands = range => [
  ["Call tree", command("tree", ...range, "--merge")],
  ["Loops and patterns", command("outline", ...range)],
  ["Timeline for Perfetto", command("export", ...range, "--format", "perfetto", "-o", "trace.pftrace")],
];

function commandLine([label, line]) {
  const code = element("code.clip", line);
  const copy = button(".plain", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(line).then(() => copy.textContent = "Copied",
                                              () => copy.textContent = "Selected");
  }, "Copy");
  return element("div.command", element("span.muted", label), code, copy);
}

function offer(title, commands) {
  byId("dock-title").textContent = title;
  byId("dock-commands").replaceChildren(...commands.map(commandLine));
  byId("dock").hidden = false;
}

byId("dock-close").addEventListener("click", () => byId("dock").hidden = true);

// `describe` gives the lines for what the pointer is over, or nothing.
function addTip(target, describe) {
  const tip = byId("tip");
  for (const end of ["pointerleave", "click"]) target.addEventListener(end, () => tip.hidden = true);
  target.addEventListener("pointermove", event => {
    const [title, ...lines] = describe(event) ?? [];
    tip.hidden = !title;
    tip.replaceChildren(element("b", title), ...lines.map(line => element("div.muted", line)));
    tip.style.left = "0";
    const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${below ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
  });
}

// Theme

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const setDark = dark => document.documentElement.classList.toggle("dark", dark);
setDark(darkScheme.matches);
darkScheme.addEventListener("change", () => setDark(darkScheme.matches));
byId("theme").addEventListener("click", () => setDark(undefined));
