// What is unknown is shown as a dash, and never as 0.
import { h } from "./dom.js";
import * as format from "./format.js";

const counted = ["emitted", "executed", "acked", "failed", "timedOut", "emitRate", "executeRate", "ackRate", "failRate", "busy", "lag", "metrics", "inputs"];
const load = ["queued", "unacked", "backpressure"];

/**
 * @template {{unknown: boolean, hasLoad: boolean, busy: number}} T
 * @param {T} figures Those of a topology, a component or a task.
 * @returns {T} The same, with null for each that is unknown.
 */
export function known(figures) {
  const lacking = figures.unknown ? [...counted, ...load] : figures.hasLoad ? [] : figures.busy ? load : [...load, "busy"];
  return { ...figures, ...Object.fromEntries(lacking.map((name) => [name, null])) };
}

/**
 * @template {{topology: object, components: {tasks?: object[]}[]}} T
 * @param {T} page The data of a topology's page.
 * @returns {T} The same, with null for each figure that is unknown.
 */
export function knownOfPage(page) {
  // Event time stands once the input has ended, which would look like a stall.
  const ended = page.topology.condition.activity === "finished" && { watermarkMillis: null };
  const shown = (/** @type {object} */ figures) => ({ ...known(figures), ...ended });
  return { ...page, topology: shown(page.topology), components: page.components.map((c) => ({ ...shown(c), tasks: c.tasks?.map(shown) })) };
}

/**
 * Java workers have no percentiles.
 * @param {{p99Ms: number, meanMs: number}} figures
 * @returns {unknown} The p99, or else the mean, marked as such.
 */
export const p99OrMean = ({ p99Ms, meanMs }) => (p99Ms || !meanMs ? format.latency(p99Ms) : [h("span.muted", "mean "), format.latency(meanMs)]);
