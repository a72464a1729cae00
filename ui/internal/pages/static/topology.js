// The frame of a topology's pages. A tab's load and view get its data too.
import { actions, workerActions } from "./actions.js";
import { withRange } from "./address.js";
import { get, patienceMs, url } from "./api.js";
import { lacksWorkers, settings } from "./cluster.js";
import { alertNotices, conditionNotices, conditionPills, figuresAge, workerCount } from "./condition.js";
import { disclosure, isOpen } from "./disclosure.js";
import { doctor } from "./doctor.js";
import { h } from "./dom.js";
import { checkpoints, component, componentLink, flow } from "./figures.js";
import { workerFiles } from "./files.js";
import { flame } from "./flame.js";
import * as format from "./format.js";
import { knownOfPage } from "./known.js";
import { logs, samples } from "./logs.js";
import { tabLoader } from "./tabloader.js";
import { rangeQuery } from "./timeline.js";
import { button, card, empty, flagged, notice, number, pill, table, text } from "./widgets.js";

function errors() {
  const keyOf = (e) => JSON.stringify(e);
  let shown = [];
  const entry = (t, e) => {
    const [first, ...rest] = e.text.trim().split("\n");
    return disclosure(keyOf(e), "error",
      [h("span.muted", format.moment(e.time)), componentLink(t, e.component), h("span.muted", format.address(e)), h("code.wrap", first)],
      h("pre", rest.join("\n") || first));
  };
  return {
    // Nimbus keeps only the latest few. One that is being read stays.
    async load({ topology: t }) {
      const latest = await get(url`ui/topology/${t.id}/errors`);
      shown = [...new Map([...shown.filter((e) => isOpen(keyOf(e))), ...latest].map((e) => [keyOf(e), e])).values()];
      return shown;
    },
    view: (all, { topology: t }) => card("Latest errors of each component", null,
      all.length ? all.toSorted((a, b) => b.time - a.time || a.component.localeCompare(b.component)).map((e) => entry(t, e)) : empty("No component has had an error.")),
  };
}

function workers() {
  const files = workerFiles();
  return {
    load: ({ topology: t }) => files.load(t.id),
    view: (found, { topology: t }) => [
      card("Workers", null, table("workers", [
        text("Worker", format.address),
        text("State", (w) => (w.reporting ? "reporting" : "silent"), (s, w) => pill(s, w.reporting ? "good" : "bad")),
        number("Uptime", (w) => w.uptimeSecs, format.span),
        number("Executors", (w) => w.executors),
        number("Tuples dropped", (w) => w.dropped, (n) => flagged(format.exact(n), n > 0)),
        number("Actions", (w) => w.port, (_, w) => h(".tools", button("Files", () => files.open(w)), workerActions(t, w, () => files.open(w)))),
      ], t.workers, "The topology has no slot.")),
      files.view(found),
    ],
  };
}

const tabs = new Map([
  ["", ["Overview", flow]],
  ["doctor", ["Doctor", () => doctor(({ topology: t }) => url`ui/topology/${t.id}/doctor`)]],
  ["checkpoints", ["Checkpoints", checkpoints]],
  ["workers", ["Workers", workers]],
  ["errors", ["Errors", errors]],
  ["logs", ["Logs", logs]],
  ["samples", ["Samples", samples]],
  ["flame", ["Flame graph", flame]],
  ["configuration", ["Configuration", () => settings(async ({ topology: t }) => (await get(url`api/v1/topology/${t.id}`)).configuration)]],
]);

export function topology(name, route = "", id = "") {
  const detail = route === "component", tab = detail ? component(id) : (tabs.get(route) ?? tabs.get(""))[1](id);
  const loader = tabLoader(tab.load?.bind(tab));
  return {
    title: detail ? `${id} in ${name}` : name,
    async load() {
      const data = knownOfPage(await get(url`ui/topology/${name}?component=${detail ? id : ""}&` + rangeQuery(), patienceMs));
      await loader.load(data);
      return data;
    },
    freshness: (data) => data.freshness,
    view(data) {
      const outcome = loader.outcome(), { own, failure } = outcome ?? {};
      const t = data.topology, home = url`#/topology/${t.name}`;
      const link = ([path, [title]]) => (path !== "checkpoints" || t.checkpoint) && h("a", { href: withRange(`${home}/${path}`), "aria-current": path === route && "page" }, title);
      return [
        h(".heading",
          h("h1", detail ? [h("a", { href: withRange(home) }, t.name), h("span.muted", " / "), id] : t.name),
          conditionPills(t),
          h("span.muted.grow", `up ${format.span(t.uptimeSecs)} · ${format.plural(t.tasks, "task")} · `, flagged(`${workerCount(t)} workers`, lacksWorkers(t)), ` · ${figuresAge(data.freshness, t.workers)}`),
          actions(t)),
        h("nav.tabs", [...tabs].map(link)),
        h(".notices", conditionNotices(t), alertNotices(data.alerts.filter((a) => a.topology === t.name), data.freshness), failure && notice("bad", failure)),
        !failure && (outcome ? tab.view(own, data) : empty("Loading…")),
      ];
    },
  };
}
