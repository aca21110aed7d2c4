// Making elements. Text from a trace reaches a page only as text nodes.

/** @typedef {Node | string | false | 0 | null | undefined} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child[]} children */
const present = children => children.flatMap(child => child ? [child] : []);

/**
 * @param {string} spec a tag and its classes, as in "p.muted"
 * @param {Child[]} children
 */
export function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...present(children));
  return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
}

/**
 * @template {Element} T
 * @param {T} target
 * @param {Record<string, string | number | boolean>} attributes
 */
export function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, String(value));
  return target;
}

/**
 * @param {string} classes as in ".plain"
 * @param {(pressed: HTMLButtonElement) => void} onClick
 * @param {Child[]} children
 */
export function button(classes, onClick, ...children) {
  const made = /** @type {HTMLButtonElement} */ (element("button" + classes, ...children));
  made.type = "button";
  made.addEventListener("click", () => onClick(made));
  return made;
}

/**
 * @param {string} label
 * @param {(text: string) => void} onInput
 */
export function searchBox(label, onInput) {
  const made = withAttributes(document.createElement("input"),
                              {type: "search", placeholder: label, "aria-label": label, spellcheck: false});
  made.addEventListener("input", () => onInput(made.value));
  return made;
}

/**
 * Buttons of which one is pressed.
 * @param {Record<string, string>} labels by value
 * @param {(value: string) => void} onChoice
 */
export function choice(labels, onChoice) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    withAttributes(button("", () => onChoice(value), label), {value}));
  return {
    element: withAttributes(element("div.switch", ...buttons), {role: "group"}),
    /** @param {string} value */
    show(value) {
      for (const each of buttons) each.setAttribute("aria-pressed", String(each.value === value));
    },
  };
}

/**
 * A function's name that may be cut. Of one without a symbol, the offset at its end stays.
 * @param {string} name
 */
export function nameLabel(name) {
  return name.includes("+0x") ? element("span.name.clip.unnamed", element("bdi", name)) : element("span.name.clip", name);
}

const tip = withAttributes(element("div"), {id: "tip", role: "tooltip", hidden: ""});
document.body.append(tip);

/**
 * @param {HTMLElement | SVGElement} target
 * @param {(event: PointerEvent) => (string | false)[] | undefined} describe
 *   the lines for what the pointer is over
 */
export function addTip(target, describe) {
  const MOST_CHARACTERS = 400;
  for (const end of ["pointerleave", "pointerdown", "wheel", "keydown"]) {
    target.addEventListener(end, () => tip.hidden = true, {passive: true});
  }
  target.addEventListener("pointermove", moved => {
    const event = /** @type {PointerEvent} */ (moved);
    const [title, ...lines] = (!event.buttons && describe(event)) || [];
    tip.hidden = !title;
    if (!title) return;
    fill(tip, element("b", title.length > MOST_CHARACTERS ? title.slice(0, MOST_CHARACTERS) + "…" : title),
         ...lines.map(line => line && element("div.muted", line)));
    tip.style.left = "0";
    const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
    tip.style.top = `${below ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
  });
}
