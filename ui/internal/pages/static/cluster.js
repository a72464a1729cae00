import { get, patienceMs, url } from "./api.js";
import { sparkline } from "./chart.js";
import { alertNotices, conditionPills, figuresAge, problemsCard, severity, workerCount } from "./condition.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { known, p99OrMean } from "./known.js";
import { bar, card, filter, flagged, number, pill, table, text, tile, tiles } from "./widgets.js";

const sum = (rows, value) => (rows.length && rows.every((row) => value(row) == null) ? null : rows.reduce((total, row) => total + value(row), 0));
export const reporting = (t) => t.workers.filter((w) => w.reporting).length;
export const lacksWorkers = (t) => !t.workers.length || reporting(t) < Math.max(t.workers.length, t.wantedWorkers);
const topologyLink = (name) => h("a", { href: url`#/topology/${name}` }, name);

export function overview() {
  const names = filter("Filter topologies");
  return {
    title: "Overview",
    load: () => Promise.all(["ui/cluster", "ui/summary/cluster", "ui/summary/nimbus"].map((path) => get(path, patienceMs))),
    freshness: ([{ freshness }]) => freshness,
    view([{ topologies: reported, alerts: firing, freshness }, cluster, { nimbuses }]) {
      const topologies = reported.map(known), failing = sum(topologies, (t) => t.failRate);
      const levels = Object.entries(Object.groupBy(topologies.toSorted((a, b) => severity(b.condition) - severity(a.condition)), (t) => t.condition.level));
      return [
        h(".heading", h("h1", "Overview"), h("span.muted", figuresAge(freshness))),
        h(".notices", alertNotices(firing, freshness), problemsCard(topologies)),
        tiles(
          tile("Topologies", topologies.length, [...levels.map(([level, all]) => `${all.length} ${level}`), format.plural(cluster.tasksTotal, "task")].join(", ")),
          tile("Free slots", cluster.slotsFree, `of ${cluster.slotsTotal} on ${format.plural(cluster.supervisors, "supervisor")}`, !cluster.supervisors && "bad"),
          tile("Spouts emit", format.rate(sum(topologies, (t) => t.emitRate)), `${format.rate(sum(topologies, (t) => t.ackRate))} acked`),
          tile("Failing", format.rate(failing), format.plural(firing.length, "alert"), failing > 0 && "bad")),
        card("Topologies", names.box, table("topologies", [
          text("Name", (t) => t.name, topologyLink),
          text("Condition", (t) => -severity(t.condition), (_, t) => conditionPills(t)),
          number("Uptime", (t) => t.uptimeSecs, format.span),
          number("Workers", reporting, (_, t) => flagged(workerCount(t), lacksWorkers(t))),
          number("Tasks", (t) => t.tasks),
          number("Emits", (t) => t.emitRate, (n, t) => h("span.bar", sparkline(t.spark ?? []), h("span.figure.wide", format.rate(n)))),
          number("Fails", (t) => t.failRate, (n) => flagged(format.rate(n), n > 0)),
          number("p99", (t) => t.p99Ms || t.meanMs, (_, t) => p99OrMean(t)),
          number("Busiest", (t) => t.busy, (share) => bar(share, "busy")),
        ], topologies.filter((t) => names.passes(t.name)), names.otherwise("No topology is here. Start one with gale submit."))),
        card("Nimbus", null, table("nimbuses", [
          text("Host", format.address),
          text("Role", (n) => n.status, (s) => (freshness.old ? pill("unknown", "unknown") : s === "Not a Leader" ? pill("standby") : pill(s.toLowerCase(), s === "Leader" ? "good" : "bad"))),
          text("Stands for Storm", (n) => n.version),
          number("Uptime", (n) => Number(n.nimbusUpTimeSeconds) || 0, format.span),
          text("Log", (n) => n.nimbusLogLink, (href) => h("a", { href }, "nimbus.log")),
        ], nimbuses)),
      ];
    },
  };
}

// While Nimbus is away, the supervisors are those of the last poll.
async function loadHosts() {
  const [{ freshness }, { supervisors }] = await Promise.all([get("ui/cluster", patienceMs), get("ui/summary/supervisor", patienceMs)]);
  return { freshness, supervisors, known: freshness.old ? [] : await get("ui/hosts", patienceMs) };
}

export function hosts() {
  const names = filter("Filter hosts");
  const state = (row) => (!row.id ? "no supervisor" : row.drained ? "drained" : row.blacklisted ? "blacklisted" : "up");
  return {
    title: "Hosts",
    load: loadHosts,
    freshness: ({ freshness }) => freshness,
    view({ known, supervisors, freshness }) {
      const bare = known.filter(({ name }) => !supervisors.some((s) => s.host === name)).map((k) => ({ host: k.name, slotsUsed: k.workers, slotsTotal: 0 }));
      const rows = [...supervisors, ...bare].map((s) => ({ topologies: [], ...known.find((k) => k.name === s.host), ...s }));
      return [
        h(".heading", h("h1", "Hosts")),
        card("Supervisors", names.box, table("hosts", [
          text("Host", (s) => s.host),
          text("State", state, (s) => freshness.old ? pill("unknown", "unknown") : pill(s, { up: "good", drained: "warn" }[s] ?? "bad")),
          number("Uptime", (s) => s.uptimeSeconds, (secs) => (secs == null ? format.none : format.span(secs))),
          number("Slots", (s) => s.slotsUsed, (used, s) => bar(used / s.slotsTotal, null, `${used}/${s.slotsTotal}`)),
          number("Memory granted", (s) => s.usedMem, (mb, s) => (s.id ? `${format.bytes(mb * 2 ** 20)} of ${format.bytes(s.totalMem * 2 ** 20)}` : format.none)),
          text("Topologies", (s) => s.topologies.join(), (_, s) => h(".links", s.topologies.map(topologyLink))),
          text("Log", (s) => s.logLink ?? "", (href) => href && h("a", { href }, "supervisor.log")),
        ], rows.filter((s) => names.passes(s.host)), names.otherwise("No supervisor is here. Run gale supervisor on each host."))),
      ];
    },
  };
}

export function settings(load) {
  const keys = filter("Filter keys");
  return {
    load,
    view: (config) => card("Settings", keys.box, table("settings", [
      text("Key", ([key]) => key, (key) => h("code", key)),
      text("Value", ([, value]) => JSON.stringify(value), (value) => h("code.wrap", value)),
    ], Object.entries(config).filter(([key]) => keys.passes(key)), keys.otherwise("None."))),
  };
}

export const titled = (title, page) => ({ ...page, title, view: (data) => [h(".heading", h("h1", title)), page.view(data)] });
