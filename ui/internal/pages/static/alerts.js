// The page of alerts: those that fire, the operator's rules, and the last week's changes.
import { get, patienceMs, url } from "./api.js";
import { levelPill, severity } from "./condition.js";
import { h, reload } from "./dom.js";
import * as format from "./format.js";
import { card, filter, notice, pill, table, text } from "./widgets.js";

/**
 * @typedef {{state: string, rule: string, level: string, topology: string, text: string, since: string, time: string, past?: boolean}} Alert
 * @typedef {{name: string, topology: string, test: string, watches: number, noData: {reason: string}[]}} Rule
 */

const secs = (/** @type {string} */ time) => Date.parse(time) / 1000;
const prose = (/** @type {string} */ words) => h("span.wrap", words);
// A link to the charts shows some minutes after the change too.
const aftermathSecs = 120;

const about = [
  text("Topology", (/** @type {Alert} */ a) => a.topology, (name, a) =>
    (name ? h("a", { href: url`#/topology/${name}` + (a.past ? `?end=${Math.round(secs(a.time)) + aftermathSecs}` : "") }, name) : format.none)),
  text("Alert", (/** @type {Alert} */ a) => a.rule),
  text("Text", (/** @type {Alert} */ a) => a.text, prose),
];

/**
 * @param {Rule} rule
 * @returns {unknown} What it watches, and what it cannot.
 */
const coverage = (rule) => [
  rule.watches > 0 && h("div", rule.watches === 1 ? "watches 1 topology" : `watches ${rule.watches} topologies`),
  rule.noData.map(({ reason }) => h(".wrap.unknown", `no data: ${reason}`)),
  !rule.watches && !rule.noData.length && "no topology runs",
];

/** @returns {object} The page. */
export function alertsPage() {
  const names = filter("Filter alerts", "filter", reload);
  const passes = (/** @type {Alert} */ a) => names.passes(`${a.topology} ${a.rule}`);
  return {
    title: "Alerts",
    load: () => get(url`ui/alerts?filter=${names.wanted()}`, patienceMs),
    view: ({ firing, rules, changes, total, away, notices }) => [
      h(".heading", h("h1.grow", "Alerts"), names.box),
      h(".notices", away && notice("bad", `Nimbus does not answer, so no topology is watched. The last poll says: ${away}`), notices.map((words) => notice("warn", words))),
      card("Firing", null, table("firing", [
        text("Level", (a) => -severity(a), (_, a) => levelPill(a.level)),
        text("Since", (a) => secs(a.since), format.moment),
        ...about,
      ], firing.filter(passes), names.otherwise("No alert fires."))),
      rules.length > 0 && card("Rules", null, table("rules", [
        text("Rule", (rule) => rule.name),
        text("Topology", (rule) => rule.topology || "all"),
        text("Fires at", (rule) => rule.test),
        text("Data", (rule) => rule.noData.length, (_, rule) => coverage(rule)),
      ], rules)),
      card("History", total > changes.length && h("span.muted", `the latest ${changes.length} of ${total}; the filter finds older ones`), table("history", [
        text("Change", (a) => (a.state === "firing" ? a.level : a.state), (state, a) => (a.state === "firing" ? levelPill(a.level) : pill(state, "muted"))),
        text("Time", (a) => secs(a.time), format.moment),
        ...about,
      ], changes.map((a) => ({ ...a, past: true })), names.otherwise("No alert has fired in the last week."))),
    ],
  };
}
