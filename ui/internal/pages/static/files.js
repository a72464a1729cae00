// The files of a topology's present and former workers.
import { get, url } from "./api.js";
import { h, reload } from "./dom.js";
import * as format from "./format.js";
import { button, card, notice, number, table, text } from "./widgets.js";

/**
 * @typedef {import("./lognotes.js").TopologyLogs} TopologyLogs
 * @typedef {{name: string, bytes: number, modified: string}} WorkerFile
 * @typedef {{topology: TopologyLogs | Error, worker: string, files: WorkerFile[] | Error | ""}} Found
 */

/**
 * Lists the former workers, and the files of the worker that was opened.
 * @param {boolean} [withPresent] lists the present workers too
 * @returns {{open: (worker: {host: string, port: number}) => void, load: (id: string) => Promise<Found>, view: (found: Found) => object[]}}
 */
export function workerFiles(withPresent = false) {
  let opened = "";
  const open = (/** @type {{host: string, port: number}} */ worker) => {
    opened = format.address(worker);
    reload();
  };
  return {
    open,
    async load(id) {
      const worker = opened;
      // One who may not read the logs still sees the rest of the page.
      const attempt = (/** @type {string} */ path) => get(path).catch((error) => error);
      const [topology, files] = await Promise.all([attempt(url`ui/logs?topology=${id}`), worker && attempt(url`ui/topology/${id}/files?worker=${worker}`)]);
      return { topology, worker, files };
    },
    view({ topology, worker, files }) {
      const listed = (topology.workers ?? []).filter((w) => withPresent || w.former);
      const link = (/** @type {string} */ name) => h("a", { href: url`ui/topology/${topology.id}/file?worker=${worker}&name=${name}` }, name);
      return [
        listed.length > 0 && card(withPresent ? "Workers" : "Former workers", null, table("sources", [
          text("Worker", format.address),
          number("Actions", (w) => w.port, (_, w) => button("Files", () => open(w))),
        ], listed)),
        files && card(`Files of ${worker}`, null, files instanceof Error ? notice("bad", files.message) : table("files", [
          text("Name", (f) => f.name, link),
          number("Size", (f) => f.bytes, format.bytes),
          number("Changed", (f) => Date.parse(f.modified) / 1000, format.moment),
        ], files)),
      ];
    },
  };
}
