// Shows a topology's condition. Only progress that was seen is green.
import { url } from "./api.js";
import { disclosure } from "./disclosure.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { card, notice, pill } from "./widgets.js";

/**
 * @typedef {"OK" | "WARNING" | "CRITICAL" | "UNKNOWN"} Level
 * @typedef {{level: Level, kind: string, component?: string, text: string, detail?: string, cure: string}} Problem
 * @typedef {{level: Level, activity: string, problems: Problem[]}} Condition
 * @typedef {{reporting: boolean, ageSecs: ?number}} Worker
 * @typedef {{name: string, status: string, condition: Condition, workers: Worker[], wantedWorkers: number}} Topology
 * @typedef {{time: number, ageSecs: number, old: string}} Freshness
 * @typedef {{level: Level, kind?: string, topology: string, text: string, since: string}} Alert
 */

const levels = ["OK", "WARNING", "UNKNOWN", "CRITICAL"];
const tones = { OK: "good", WARNING: "warn", UNKNOWN: "unknown", CRITICAL: "bad" };
const maxListedProblems = 10;

/**
 * @param {Level} level
 * @returns {string} The class of its colour.
 */
export const toneOf = (level) => tones[level] ?? tones.UNKNOWN;

/**
 * @param {{level: Level}} rated
 * @returns {number} More for what is worse.
 */
export const severity = (rated) => levels.indexOf(rated.level);

/**
 * @param {Level} level
 * @returns {object} The view.
 */
export const levelPill = (level) => pill(level, toneOf(level));

/**
 * @param {Topology} t
 * @returns {object} The level and the activity, and the status unless that is just "active".
 */
export function conditionPills({ status, condition: { level, activity } }) {
  if (status === "KILLED") return h("span.condition", pill("killed", "bad"));
  const resting = level === "OK" && activity !== "flowing";
  const words = activity === "unreported" || activity === "inactive" ? level : `${level} · ${activity}`;
  return h("span.condition", pill(words, resting ? "muted" : toneOf(level)), status !== "ACTIVE" && pill(status.toLowerCase(), "warn"));
}

/**
 * @param {Topology} t
 * @returns {string} How many workers report, of those that it asks for.
 */
export const workerCount = (t) => `${t.workers.filter((w) => w.reporting).length} of ${Math.max(t.wantedWorkers, t.workers.length)}`;

/**
 * @param {Topology} t
 * @param {Problem} p It has no text if the user may not read the topology.
 * @param {boolean} named Whether to name the topology.
 * @returns {object} The view.
 */
function problem(t, p, named) {
  return h(".problem", { class: toneOf(p.level) },
    h(".tools", levelPill(p.level), named && h("a", { href: url`#/topology/${t.name}` }, t.name), h("code", p.kind), h("span.cause", p.text)),
    p.cure && h("p.muted", p.cure),
    p.detail && disclosure(JSON.stringify([t.name, p.kind, p.component]), "detail", "Stack or whole error", h("pre", p.detail)));
}

/**
 * @param {Topology} t
 * @returns {unknown[]} What its pages say above the figures.
 */
export const conditionNotices = (t) => [
  t.condition.activity === "finished" && notice("muted", "The input has ended, and all of it is worked off."),
  t.status !== "KILLED" && t.condition.problems.length > 0 && h(".card.problems", t.condition.problems.map((p) => problem(t, p, false))),
];

/**
 * @param {Topology[]} topologies
 * @returns {object | false} The worst problems of all.
 */
export function problemsCard(topologies) {
  const all = topologies.filter((t) => t.status !== "KILLED").flatMap((t) => t.condition.problems.map((p) => ({ t, p })));
  const worst = all.toSorted((a, b) => severity(b.p) - severity(a.p)).slice(0, maxListedProblems);
  const more = all.length > worst.length && h("span.muted", `the worst ${worst.length} of ${all.length}`);
  return all.length > 0 && card("Problems", more, h(".problems", worst.map(({ t, p }) => problem(t, p, true))));
}

/**
 * A topology's own problems are shown with its condition. Their alerts stand in for them while that is unknown.
 * @param {Alert[]} firing
 * @param {Freshness} freshness
 * @returns {object[]} The views.
 */
export function alertNotices(firing, freshness) {
  const shown = firing.filter((a) => !a.kind || a.kind === "no-data" || (freshness.old && a.topology));
  return shown.map((a) => notice(toneOf(a.level), `${a.text} (since ${format.moment(Date.parse(a.since) / 1000)})`));
}

/**
 * @param {Freshness} freshness
 * @param {Worker[]} workers
 * @returns {string} The age of the oldest figures on a page.
 */
export function figuresAge(freshness, workers = []) {
  return `figures ${format.span(freshness.ageSecs + Math.max(0, ...workers.map((w) => w.ageSecs ?? 0)))} old`;
}

/**
 * @param {Freshness} freshness
 * @returns {string} Why a page's figures are not of the present, or "" if they are.
 */
export function oldWarning({ old, time, ageSecs }) {
  return old && `Nimbus does not answer. These figures are ${format.span(ageSecs)} old, from ${format.moment(time)}, and the present is unknown. The last poll says: ${old}`;
}
