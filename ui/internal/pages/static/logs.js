import { setLevel, setSampling } from "./actions.js";
import { get, post, url } from "./api.js";
import { h, reload } from "./dom.js";
import { moment } from "./format.js";
import { moveNotice, samplingNotice, workerOptions } from "./lognotes.js";
import { button, card, empty, notice, segments, select } from "./widgets.js";

const maxLines = 2000, maxNotes = 8;

function marked(text, wanted) {
  const at = wanted ? text.toLowerCase().indexOf(wanted.toLowerCase()) : -1;
  return at < 0 ? text : [text.slice(0, at), h("mark", text.slice(at, at + wanted.length)), text.slice(at + wanted.length)];
}

// A reader follows some files of all workers, or searches them.
function reader(title, files, action, otherwise) {
  let query, lines, notes, failures, source, follow = true;
  const restart = (change) => {
    [query, lines, notes, failures] = [{ files, last: 500, worker: "", search: "", ...query, ...change, cursors: null }, [], [], []];
    reload();
  };
  restart();
  const lineOf = ({ worker, file, text, time }) =>
    h(".line", { class: /\b(ERROR|FATAL)\b|^panic/.test(text) ? "bad" : /\bWARN(ING)?\b/.test(text) && "warn" }, h("span.muted", { title: time ? `${file}, ${moment(Date.parse(time) / 1000)}` : file }, worker), h("span", marked(text, query.search)));
  return {
    async load({ topology: t }) {
      const asked = query;
      if (asked.cursors && !follow) return;
      const answer = await post(url`ui/topology/${t.id}/lines`, asked);
      if (asked !== query) return;
      source = answer.topology;
      const kept = asked.cursors ? lines : [];
      notes = [...new Set([...(asked.cursors ? notes : []), ...answer.notes])].slice(-maxNotes);
      // A file that grows faster than it is read here is taken up again at its end.
      query.cursors = answer.more ? null : answer.cursors;
      lines = [...kept, ...answer.lines.slice(-maxLines).map(lineOf)].slice(-maxLines);
      failures = answer.failures;
    },
    view(_, { topology: t, components }, more) {
      const onchange = (e) => restart({ search: e.target.value });
      const setFollow = (chosen) => {
        follow = chosen;
        reload();
      };
      return card(title, [
        h("input", { type: "search", placeholder: "Search, then Enter", "aria-label": "Search", onchange, oninput: (e) => e.target.value || onchange(e) }),
        query.search && button("Search again", () => restart()),
        select("Worker", workerOptions(source), query.worker, (worker) => restart({ worker })),
        segments([[true, "Follow"], [false, "Pause"]], follow, setFollow),
        components && action(t, components),
      ], h(".notices", more, moveNotice(source, query.worker, () => restart({ worker: "" })), [...failures, ...notes].map((note) => notice("warn", note))), lines.length ? h(".log", h("div", lines)) : empty(query.search ? "No line holds that." : otherwise));
    },
  };
}

export const logs = () =>
  reader("Logs of all workers", ["worker.log", "worker.log.out", "worker.log.err"], (t, components) => button("Level…", () => setLevel(t, components)), "There are no lines yet.");

export function samples() {
  const events = reader("Sampled tuples", ["events.log"], (t, components) => button("Sample…", () => setSampling(t, components), { class: "primary" }), "No tuple has been sampled yet.");
  return {
    load: async (data) => (await Promise.all([get(url`ui/topology/${data.topology.id}/sampling`), events.load(data)]))[0],
    view: (sampling, data) => events.view(null, data, samplingNotice(sampling, data.components)),
  };
}
