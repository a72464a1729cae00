import { h, redraw } from "./dom.js";

/** @type {Set<string>} */
const opened = new Set();

/**
 * @param {string} key
 * @returns {boolean} Whether the disclosure with this key is open.
 */
export const isOpen = (key) => opened.has(key);

/**
 * A disclosure stays open under its key, also when it moves and so gets a new element.
 * @param {string} key
 * @param {string} className
 * @param {unknown} summary
 * @param {unknown} body
 * @returns {object} The view.
 */
export function disclosure(key, className, summary, body) {
  const onclick = (/** @type {MouseEvent} */ e) => {
    if (e.target.closest("a")) return;
    e.preventDefault();
    if (!opened.delete(key)) opened.add(key);
    redraw();
  };
  return h("details", { key, class: className, open: opened.has(key) }, h("summary", { onclick }, summary), body);
}
