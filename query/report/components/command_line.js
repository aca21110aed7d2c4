// A command to copy into a shell.
import {button, element} from "./dom.js";

/** @param {string} word */
const quote = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/**
 * @param {string} label what it answers
 * @param {string[]} words
 */
export function commandLine(label, words) {
  const line = words.map(quote).join(" ");
  const code = element("code.clip", line);
  const copy = button(".plain", () => {
    getSelection()?.selectAllChildren(code);
    navigator.clipboard?.writeText(line).then(() => copy.textContent = "Copied",
                                              () => copy.textContent = "Selected");
  }, "Copy");
  return element("div.command", element("span.muted", label), code, copy);
}
