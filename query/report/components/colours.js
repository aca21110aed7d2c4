// Light and dark, and the colours of code: a module has a hue, which its functions vary.
import {element} from "./dom.js";

const PALETTE = [212, 34, 158, 268, 345, 186, 78, 305];
/** @type {Map<string, number>} */
const hues = new Map();

/**
 * The modules that are asked for first get the most distinct hues.
 * @param {string} module
 */
export function moduleHue(module) {
  const hue = hues.get(module) ?? PALETTE[hues.size] ?? hues.size * 137 % 360;
  hues.set(module, hue);
  return hue;
}

/**
 * A function always looks the same. The shade is in percent of lightness.
 * @param {string} name
 * @param {string} module
 */
export function functionTint(name, module) {
  let hash = 0;
  for (let at = Math.max(0, name.length - 64); at < name.length; at++) {
    hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1) >>> 1;
  }
  return {hue: moduleHue(module) + (hash >> 8) % 45 - 22, shade: (hash >> 18) % 11 - 5};
}

/**
 * @param {HTMLElement} target
 * @param {{hue: number, shade: number}} tint
 */
export function paint(target, {hue, shade}) {
  target.style.setProperty("--hue", String(hue));
  target.style.setProperty("--shade", `${shade}%`);
  return target;
}

/** @param {string} module */
export const swatch = module => paint(element("span.swatch"), {hue: moduleHue(module), shade: 0});

/**
 * Follows the system's setting until the button is pressed.
 * @param {HTMLElement} toggle
 * @param {() => void} [onChange]
 */
export function followTheme(toggle, onChange) {
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [dark] */
  const setDark = dark => {
    document.documentElement.classList.toggle("dark", dark);
    onChange?.();
  };
  setDark(scheme.matches);
  scheme.addEventListener("change", () => setDark(scheme.matches));
  toggle.addEventListener("click", () => setDark());
}
