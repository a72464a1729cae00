// The logs of all topologies, also of those that were killed.
import { get, url } from "./api.js";
import { h } from "./dom.js";
import { workerFiles } from "./files.js";
import * as format from "./format.js";
import { logs } from "./logs.js";
import { card, filter, pill, table, text } from "./widgets.js";

/**
 * @typedef {import("./lognotes.js").TopologyLogs} TopologyLogs
 * @typedef {{title: string, load: () => Promise<any>, view: (data: any) => object[]}} Page
 */

/** Nimbus reads each topology's configuration for the list, so that is asked for less often than figures are. */
const listLifeMs = 10000;

/**
 * @param {TopologyLogs} t
 * @returns {object}
 */
const state = (t) => (t.endedSecs ? pill(`killed ${format.moment(t.endedSecs)}`, "bad") : h("a", { href: url`#/topology/${t.name}` }, "Figures"));

/** @returns {Page} */
function list() {
  const names = filter("Filter topologies");
  let known = [], loadedAt = 0;
  return {
    title: "Logs",
    async load() {
      if (Date.now() - loadedAt > listLifeMs) [known, loadedAt] = [await get("ui/logs"), Date.now()];
      return known;
    },
    view: (/** @type {TopologyLogs[]} */ all) => [
      h(".heading", h("h1", "Logs")),
      card("Topologies", names.box, table("logs", [
        text("Name", (t) => t.name, (name, t) => h("a", { href: url`#/logs/${t.id}` }, name)),
        text("Id", (t) => t.id),
        text("Killed", (t) => (t.endedSecs ? format.moment(t.endedSecs) : format.none)),
      ], all.filter((t) => names.passes(t.id)), all.length ? "No topology matches the filter." : "There is no topology whose logs you may read.")),
    ],
  };
}

/**
 * @param {string} name of a topology, or its id
 * @returns {Page}
 */
function oneTopology(name) {
  const reader = logs(), files = workerFiles(true);
  // The page stays with one submit, also if the name is used again.
  let id = name;
  return {
    title: `Logs of ${name}`,
    async load() {
      const found = await files.load(id);
      if (found.topology instanceof Error) throw found.topology;
      id = found.topology.id;
      await reader.load(found);
      return found;
    },
    view: (found) => [
      h(".heading",
        h("h1", h("a", { href: "#/logs" }, "Logs"), h("span.muted", " / "), found.topology.name),
        state(found.topology),
        h("span.muted.grow", found.topology.id)),
      reader.view(null, found),
      files.view(found),
    ],
  };
}

/**
 * @param {string} [name]
 * @returns {Page}
 */
export const archive = (name) => (name ? oneTopology(name) : list());
