// A flame graph with callers above their callees, for the pointer and the keyboard.
import {functionTint, paint} from "./colours.js";
import {addTip, button, element, fill, nameLabel, searchBox, withAttributes} from "./dom.js";
import {count, counted, duration, percent, sum} from "./format.js";
import {nameFilter} from "./function_table.js";

/** @typedef {import("./function_table.js").Costs} Costs */
/** @typedef {Costs & {depth: number, parent?: FlameNode, children: FlameNode[]}} FlameNode */

/**
 * @param {(Costs & {depth: number})[]} rows each after its parent; the outermost have depth 0
 * @returns {FlameNode} the root, which stands for no function
 */
export function flameTree(rows) {
  /** @type {FlameNode} */
  const root = {name: "", module: "", calls: null, self: 0, total: 0, selfTime: 0, totalTime: 0, depth: 0, children: []};
  const path = [root];
  for (const row of rows) {
    const node = {...row, depth: row.depth + 1, parent: path[row.depth], children: []};
    node.parent.children.push(node);
    path[node.depth] = node;
  }
  root.total = sum(root.children.map(child => child.total));
  root.totalTime = sum(root.children.map(child => child.totalTime));
  return root;
}

/** @param {FlameNode} root */
export function nodesUnder(root) {
  const nodes = [...root.children];
  for (const node of nodes) for (const child of node.children) nodes.push(child);
  return nodes;
}

/** @type {(box: HTMLElement, left: number, width: number, depth: number) => HTMLElement} */
function place(box, left, width, depth) {
  Object.assign(box.style, {left: `${100 * left}%`, width: `${100 * width}%`, top: `calc(${depth} * var(--row))`});
  return box;
}

export class FlameGraph {
  root = flameTree([]);
  zoomed = this.root;
  current = this.root;
  /** @type {"total" | "totalTime"} */
  weight = "total";
  /**
   * Of all functions, also those that are too light for a frame. The search goes by them.
   * @type {Costs[]}
   */
  functions = [];
  /** What to add when nothing matches, if `functions` lacks some. */
  unsearched = "";
  /** @type {Map<FlameNode, HTMLElement>} */
  frames = new Map();
  /** @type {WeakMap<Element, FlameNode>} */
  nodes = new WeakMap();
  /** @type {FlameNode[]} */
  matches = [];
  matchNumber = -1;

  view = withAttributes(element("div.flame"), {
    tabindex: 0, role: "tree", "aria-label": "Flame graph. Arrows move, Enter zooms in, Escape zooms out."});
  element = element("div.flame-scroll", this.view);
  search = searchBox("Search functions", text => {
    this.findMatches();
    this.draw();
    this.options.searched?.(text);
  });
  found = withAttributes(element("span.muted.matches"), {"aria-live": "polite"});
  next = button(".plain.next", () => this.jump(1), "Next match");
  reset = button(".plain.reset", () => this.zoom(this.root), "Reset zoom");
  /** The costs of the frame that the keyboard is on. */
  status = element("p.muted.clip.flame-status");

  /**
   * @param {object} options
   * @param {(node: FlameNode, frame: HTMLElement) => void} options.choose after zooming to it
   * @param {(text: string) => void} [options.searched]
   * @param {(node: FlameNode, frame: HTMLElement) => void} [options.repaint]
   * @param {(node: FlameNode) => string | false} [options.remark]
   */
  constructor(options) {
    this.options = options;
    /** @param {Event} event */
    const nodeAt = event => this.nodes.get(/** @type {Element} */ (event.target).closest(".frame") ?? this.view);
    this.view.addEventListener("click", event => this.choose(nodeAt(event)));
    this.view.addEventListener("keydown", event => this.press(event));
    this.search.addEventListener("keydown", event => event.key === "Enter" && this.jump(event.shiftKey ? -1 : 1));
    addTip(this.view, event => this.describe(nodeAt(event)));
    let width = 0;
    new ResizeObserver(() => requestAnimationFrame(() => {
      if (width !== this.view.clientWidth) this.draw();
      width = this.view.clientWidth;
    })).observe(this.element);
  }

  /**
   * @param {FlameNode} root
   * @param {boolean} [keepsZoom] for a better picture of the same thing
   */
  show(root, keepsZoom) {
    const names = [];
    for (let node = this.zoomed; keepsZoom && node.parent; node = node.parent) names.unshift(node.name);
    this.root = root;
    this.findMatches();
    this.zoom(names.reduce((node, name) => node.children.find(child => child.name === name) ?? node, root));
  }

  /** @param {FlameNode | undefined} node */
  describe(node) {
    const {total, totalTime} = this.root;
    return node?.parent && [
      node.name, node.module + (node.calls === null ? "" : ` · ${counted(node.calls, "call")}`),
      `${counted(node.total, "instruction")} (${percent(node.total, total)}), ${count(node.self)} its own`,
      totalTime > 0 &&
        `${duration(node.totalTime)} (${percent(node.totalTime, totalTime)}), ${duration(node.selfTime)} its own`,
      this.options.remark?.(node) ?? false];
  }

  findMatches() {
    const {weight} = this, text = this.search.value.trim(), isMatch = nameFilter(text);
    const whole = this.root[weight], functions = text ? this.functions.filter(isMatch) : [];
    this.matches = text ? nodesUnder(this.root).filter(isMatch).sort((a, b) => b[weight] - a[weight]) : [];
    this.matchNumber = -1;
    this.next.hidden = !this.matches.length;
    const own = sum(functions.map(row => row[weight === "total" ? "self" : "selfTime"]));
    // One match may call another, so their totals do not add up.
    const least = functions.reduce((most, row) => Math.max(most, row[weight]), Math.max(own, this.drawnShare(isMatch)));
    this.found.textContent = !text ? ""
      : !functions.length ? (this.matches.length ? "" : `No match${this.unsearched}`)
      : `${counted(functions.length, "function")}: ${percent(own, whole)} self, ` +
        (functions.length > 1 ? `at least ${percent(least, whole)}` : percent(functions[0][weight], whole)) +
        ` total${this.matches.length ? "" : "; too light for a frame"}`;
  }

  /** @param {(node: FlameNode) => boolean} isMatch */
  drawnShare(isMatch) {
    const nodes = [...this.root.children];
    let share = 0;
    for (const node of nodes) {
      if (isMatch(node)) share += node[this.weight];
      else for (const child of node.children) nodes.push(child);
    }
    return share;
  }

  /**
   * To the next match by weight, and as far in as it takes to read its name.
   * @param {number} step
   */
  jump(step) {
    const all = this.matches.length;
    if (!all) return;
    this.matchNumber = (Math.max(this.matchNumber, step < 0 ? 0 : -1) + step + all) % all;
    const match = this.matches[this.matchNumber];
    let shown = match;
    while (shown.parent && shown.parent[this.weight] <= 8 * match[this.weight]) shown = shown.parent;
    this.zoom(shown);
    this.moveTo(match);
    this.status.prepend(`Match ${count(this.matchNumber + 1)} of ${count(all)} · `);
  }

  /**
   * @param {FlameNode} node
   * @param {number} left
   * @param {number} width
   * @param {number} pixels
   */
  addFrame(node, left, width, pixels) {
    const whole = this.weight === "total" ? counted(node.total, "instruction") : duration(node.totalTime);
    const frame = element("div.frame", pixels > 44 && nameLabel(node.parent ? node.name : `Everything · ${whole}`));
    frame.classList.toggle("root", !node.parent);
    frame.classList.toggle("above", node.depth < this.zoomed.depth);
    place(frame, left, width, node.depth);
    if (node.parent) {
      paint(frame, functionTint(node.name, node.module));
      this.options.repaint?.(node, frame);
    }
    this.frames.set(node, frame);
    this.nodes.set(frame, node);
  }

  draw() {
    const {weight, zoomed} = this, pixels = this.view.clientWidth, drawn = document.createDocumentFragment();
    this.frames.clear();
    for (let node = zoomed.parent; node; node = node.parent) this.addFrame(node, 0, 1, pixels);
    const placed = [{node: zoomed, left: 0, width: 1}];
    for (const {node, left, width} of placed) {
      this.addFrame(node, left, width, width * pixels);
      let next = left;
      for (const child of node.children.sort((a, b) => b[weight] - a[weight])) {
        const share = child[weight] / (zoomed[weight] || 1);
        if (share * pixels < 1.5) break;
        placed.push({node: child, left: next, width: share});
        next += share;
      }
      // Callees that are too narrow, or left out, would otherwise pass for the caller's own cost.
      const narrow = left + width - next - node[weight === "total" ? "self" : "selfTime"] / (zoomed[weight] || Infinity);
      if (zoomed[weight] && narrow * pixels >= 1.5) drawn.append(place(element("div.narrow-frames"), next, narrow, node.depth + 1));
    }
    for (const match of this.matches) this.frames.get(match)?.classList.add("match");
    for (const frame of this.frames.values()) drawn.append(frame);
    fill(this.view, drawn);
    this.view.style.height = `calc(${placed[placed.length - 1].node.depth + 1.5} * var(--row))`;
    this.view.classList.toggle("searching", Boolean(this.search.value.trim()));
    this.reset.disabled = zoomed === this.root;
    this.markCurrent();
  }

  markCurrent() {
    if (!this.frames.has(this.current)) this.current = this.zoomed;
    const frame = /** @type {HTMLElement} */ (this.frames.get(this.current));
    const text = this.describe(this.current)?.filter(Boolean).join(" · ") ?? "";
    this.view.querySelector("#current-frame")?.removeAttribute("id");
    withAttributes(frame, {id: "current-frame", role: "treeitem", "aria-label": text || "Everything"});
    this.view.setAttribute("aria-activedescendant", "current-frame");
    this.status.textContent = text;
    return frame;
  }

  /** @param {FlameNode} node */
  moveTo(node) {
    this.current = node;
    this.markCurrent().scrollIntoView({block: "nearest"});
  }

  /** @param {FlameNode} node */
  zoom(node) {
    // In a graph too tall to show whole, the trunk down to the first fork is the part to give up.
    let top = node;
    this.zoomed = this.current = node;
    this.draw();
    while (!node.parent && top.children[0]?.[this.weight] > 0.8 * node[this.weight]) top = top.children[0];
    this.element.scrollTop = (top.depth - 2) * parseFloat(getComputedStyle(this.view).getPropertyValue("--row"));
  }

  /** @param {FlameNode | undefined} node */
  choose(node) {
    if (!node) return;
    this.zoom(node);
    this.options.choose(node, this.markCurrent());
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const {current} = this;
    // Frames are placed level by level, from the left.
    const level = [...this.frames.keys()].filter(node => node.depth === current.depth);
    const moves = {
      ArrowUp: current.parent, ArrowDown: current.children.find(child => this.frames.has(child)),
      ArrowLeft: level[level.indexOf(current) - 1], ArrowRight: level[level.indexOf(current) + 1]};
    if (event.altKey) return;
    if (event.key in moves) this.moveTo(moves[/** @type {keyof typeof moves} */ (event.key)] ?? current);
    else if (event.key === "Enter") this.choose(current);
    else if (event.key === "Escape" && this.zoomed !== this.root) this.zoom(this.root);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
