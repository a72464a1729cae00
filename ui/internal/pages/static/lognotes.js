// What the pages of logs and samples say about the workers and the sampling.
import { h } from "./dom.js";
import { address } from "./format.js";
import { button, notice } from "./widgets.js";

/**
 * @typedef {{host: string, port: number, former: boolean}} LogSource
 * @typedef {{id: string, name: string, endedSecs: number, workers?: LogSource[]}} TopologyLogs
 */

/**
 * Returns the choices of the filter by worker, which has the former workers too.
 * @param {TopologyLogs | undefined} topology
 * @returns {string[][]}
 */
export function workerOptions(topology) {
  const label = (/** @type {LogSource} */ w) => address(w) + (w.former && !topology.endedSecs ? " (former)" : "");
  return [["", "All workers"], ...(topology?.workers ?? []).map((w) => [address(w), label(w)])];
}

/**
 * Says that the chosen worker writes no more, if the topology has left its slot.
 * @param {TopologyLogs | undefined} topology
 * @param {string} chosen
 * @param {() => void} showAll
 * @returns {object | false}
 */
export function moveNotice(topology, chosen, showAll) {
  const workers = topology?.workers ?? [];
  if (topology?.endedSecs || !workers.some((w) => w.former && address(w) === chosen)) return false;
  const present = workers.filter((w) => !w.former).map(address);
  const now = present.length ? `It now runs on ${present.join(", ")}. ` : "It has no worker now. ";
  return notice("warn", [`The topology has left ${chosen}, and these are the lines from there. `, now, button("Show all workers", showAll)]);
}

/**
 * Says which components are being sampled.
 * @param {Record<string, number>} percents
 * @param {{id: string}[]} components
 * @returns {object}
 */
export function samplingNotice(percents, components) {
  const sampled = Object.entries(percents);
  if (!sampled.length) return h("p.notice", { role: "status" }, "Sampling is off.");
  const [[, first]] = sampled;
  const uniform = components.length > 1 && components.every((c) => percents[c.id] === first);
  return notice("warn", `Sampling ${uniform ? `${first}% of all components` : sampled.map(([id, percent]) => `${percent}% of ${id}`).join(", ")}.`);
}
