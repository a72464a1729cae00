import { setLevel, setSampling } from "./actions.js";
import { post, url } from "./api.js";
import { h, reload } from "./dom.js";
import { address } from "./format.js";
import { button, card, empty, notice, segments, select } from "./widgets.js";

const maxLines = 2000;

function marked(text, wanted) {
  const at = wanted ? text.toLowerCase().indexOf(wanted.toLowerCase()) : -1;
  return at < 0 ? text : [text.slice(0, at), h("mark", text.slice(at, at + wanted.length)), text.slice(at + wanted.length)];
}

// A reader follows some files of all workers, or searches them.
function reader(title, files, action, otherwise) {
  let query, lines, notes, follow = true;
  const restart = (change) => {
    [query, lines, notes] = [{ files, last: 500, worker: "", search: "", ...query, ...change, cursors: null }, [], []];
    reload();
  };
  restart();
  const lineOf = ({ worker, text }) =>
    h(".line", { class: /\b(ERROR|FATAL)\b|^panic/.test(text) ? "bad" : /\bWARN(ING)?\b/.test(text) && "warn" }, h("span.muted", worker), h("span", marked(text, query.search)));
  return {
    async load({ topology: t }) {
      const asked = query;
      if (asked.cursors && (asked.search || !follow)) return;
      const answer = await post(url`ui/topology/${t.id}/lines`, asked);
      if (asked !== query) return;
      const kept = asked.cursors ? lines : [];
      // A file that grows faster than it is read here is taken up again at its end.
      query.cursors = answer.more ? null : answer.cursors;
      lines = [...kept, ...answer.lines.slice(-maxLines).map(lineOf)].slice(-maxLines);
      notes = [...answer.failures, ...answer.notes];
    },
    view(_, { topology: t, components }) {
      const onchange = (e) => restart({ search: e.target.value });
      const setFollow = (chosen) => {
        follow = chosen;
        reload();
      };
      return card(title, [
        h("input", { type: "search", placeholder: "Search, then Enter", "aria-label": "Search", onchange, oninput: (e) => e.target.value || onchange(e) }),
        select("Worker", [["", "All workers"], ...t.workers.map((w) => [address(w), address(w)])], query.worker, (worker) => restart({ worker })),
        segments([[true, "Follow"], [false, "Pause"]], follow, setFollow),
        action(t, components),
      ], h(".notices", notes.map((note) => notice("warn", note))), lines.length ? h(".log", h("div", lines)) : empty(query.search ? "No line holds that." : otherwise));
    },
  };
}

export const logs = () =>
  reader("Logs of all workers", ["worker.log", "worker.log.out"], (t, components) => button("Level…", () => setLevel(t, components)), "There are no lines yet.");

export const samples = () =>
  reader("Sampled tuples", ["events.log"], (t, components) => button("Sample…", () => setSampling(t, components), { class: "primary" }), "No tuple has been sampled yet.");
