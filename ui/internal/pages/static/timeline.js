// The time range of a page's charts, and the alerts and events that are marked on them.
import { choose, chosen } from "./address.js";
import { h, reload } from "./dom.js";
import * as format from "./format.js";
import { button, segments } from "./widgets.js";

/**
 * @typedef {{time: number, kind: string, text: string}} Mark
 * @typedef {{from: number, to: number, points: {time: number}[], marks: Mark[], notices: string[]}} Timeline
 */

const ranges = new Map([["10m", 600], ["1h", 3600], ["6h", 21600], ["1d", 86400], ["7d", 604800]]);
const usualRange = "10m";
const maxListedMarks = 8;

const range = () => (ranges.has(chosen("range")) ? chosen("range") : usualRange);
const end = () => (/^\d{1,9}$|^[1-3]\d{9}$/.test(chosen("end")) ? Number(chosen("end")) : 0);

/** @returns {string} The query that asks for the chosen range. */
export const rangeQuery = () => `secs=${ranges.get(range())}&end=${end()}`;

/**
 * @param {Timeline} timeline
 * @returns {number} The time at the left edge. The usual range is no longer than there are points for.
 */
export const startOf = ({ from, points }) => (range() === usualRange && !end() ? Math.max(from, (points[0]?.time ?? from) - 5) : from);

/**
 * @param {Timeline} timeline
 * @returns {object} The buttons that change the range.
 */
export function rangePicker({ from, to }) {
  const change = (/** @type {Record<string, string>} */ choices) => {
    choose(choices);
    reload();
  };
  const half = (to - from) / 2;
  const moveTo = (/** @type {number} */ time) => change({ end: time < Date.now() / 1000 ? String(Math.round(time)) : "" });
  return h(".tools",
    end() > 0 && h("span.muted", `until ${format.moment(to)}`),
    h(".segments",
      button("‹", () => moveTo(to - half), { "aria-label": "Earlier" }),
      button("Now", () => change({ end: "" }), { "aria-pressed": String(!end()) }),
      button("›", () => moveTo(to + half), { "aria-label": "Later", disabled: !end() })),
    segments([...ranges.keys()].map((name) => [name, name]), range(), (name) => change({ range: name === usualRange ? "" : name })));
}

/**
 * @param {Mark} mark
 * @returns {string} The class of its colour: red for an alert, amber for a fault, blue for what an operator did.
 */
const markTone = ({ kind }) => (kind === "alert" ? "bad" : ["submit", "rebalance", "update"].includes(kind) ? "accent" : "warn");

/**
 * @param {Mark[]} marks
 * @param {(at: {time: number}) => number} x Gives the place in a chart that is 100 wide.
 * @returns {object[]} A line for each.
 */
export const markLines = (marks, x) => marks.filter((m) => x(m) >= 0).map((m) =>
  h("path.mark", { class: markTone(m), d: `M${x(m).toFixed(2)} 0V100` }, h("title", `${format.moment(m.time)} ${m.kind}: ${m.text}`)));

/**
 * @param {Mark[]} marks
 * @returns {object | false} The latest ones, in words.
 */
export const markList = (marks) => marks.length > 0 && h("ul.marks",
  marks.slice(-maxListedMarks).reverse().map((m) => h("li", h("span.muted", format.moment(m.time)), h("b", { class: markTone(m) }, m.kind), h("span", m.text))),
  marks.length > maxListedMarks && h("li.muted", "Point at a line in a chart for the earlier ones."));

/**
 * @template T
 * @param {T[]} points
 * @param {(point: T) => boolean} isKnown
 * @returns {T[][]} The runs of known points, so that no line is drawn across a gap. A lone point comes twice, and so makes a dot.
 */
export function runs(points, isKnown) {
  const all = [[]];
  for (const p of points) {
    if (isKnown(p)) all.at(-1).push(p);
    else all.push([]);
  }
  return all.filter((run) => run.length).map((run) => (run.length > 1 ? run : [run[0], run[0]]));
}
