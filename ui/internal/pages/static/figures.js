// The tabs that show a topology's rates: as a whole, by component and by task.
import { withRange } from "./address.js";
import { url } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { graph } from "./graph.js";
import { p99OrMean } from "./known.js";
import { markList, rangePicker } from "./timeline.js";
import { bar, card, empty, filter, flagged, notice, number, pill, table, text, tile, tiles } from "./widgets.js";

// From here on a task handles so much more than the mean that it is pointed out.
const skewed = 1.5;

const componentHref = (t, id) => withRange(url`#/topology/${t.name}/component/${id}`);
export const componentLink = (t, id) => (id === "__system" ? h("span.muted", "whole worker") : h("a", { href: componentHref(t, id) }, id));
const behind = (f) => format.span(Date.now() / 1000 - f.watermarkMillis / 1000);

const charts = (history, ...all) => [
  h(".heading.minor", h("h2.grow", "Over time"), rangePicker(history)),
  h(".notices", history.notices.map((text) => notice("warn", text))),
  h(".charts", all),
  markList(history.marks),
];

function usualCharts(history, f, bolt) {
  const has = (field) => history.points.some((p) => p[field] != null);
  const latencies = has("p99Ms") || !has("meanMs") ? [["p50", "p50Ms", "accent"], ["p99", "p99Ms", "warn"]] : [["mean", "meanMs", "accent"]];
  return charts(history,
    chart("Tuples", history, [bolt ? ["executed", "executeRate", "accent"] : ["emitted", "emitRate", "accent"], bolt ? ["emitted", "emitRate", "good"] : ["acked", "ackRate", "good"], ["failed", "failRate", "bad"]], format.rate),
    (bolt || has("meanMs")) && chart(bolt ? "Time for a tuple" : "Time from emit to ack", history, latencies, format.latency),
    chart("Load of the worst task", history, [["busy", "busy", "busy"], ["backpressured", "backpressure", "blocked"]], format.percent, { top: 1 }),
    (f.lag != null || has("lag")) && chart("Lag", history, [["records", "lag", "accent"]], format.count));
}

const usualTiles = (f, bolt, untracked) => [
  bolt ? tile("Executes", format.rate(f.executeRate), `${format.count(f.executed)} in all`) : tile("Emits", format.rate(f.emitRate), `${format.count(f.emitted)} in all`),
  tile("Fails", format.rate(f.failRate), `${format.count(f.failed)} in all` + (bolt || !f.hasLoad ? "" : `, ${format.count(f.timedOut)} timed out`), f.failRate > 0 && "bad"),
  !untracked && (f.p99Ms || !f.meanMs ? tile("Latency p99", format.latency(f.p99Ms), `p50 ${format.latency(f.p50Ms)}`) : tile("Mean latency", format.latency(f.meanMs))),
  bolt && f.processMs > 0 && tile("Time to ack", format.latency(f.processMs), "the mean, from receipt"),
  f.lag != null && tile("Lag", format.count(f.lag), "records behind"),
  f.watermarkMillis != null && tile("Watermark", behind(f) + " behind", format.moment(f.watermarkMillis / 1000)),
];

const loadColumns = [
  number("Fails", (f) => f.failRate, (n) => flagged(format.rate(n), n > 0)),
  number("p50", (f) => f.p50Ms, format.latency),
  number("p99", (f) => f.p99Ms || f.meanMs, (_, f) => p99OrMean(f)),
  number("Busy", (f) => f.busy, (share, f) => (f.spout ? format.none : bar(share, "busy"))),
  number("Blocked", (f) => f.backpressure, (share) => bar(share, "blocked")),
  number("Queued", (f) => f.queued, format.count),
  number("Restarts", (f) => f.restarts, (n) => flagged(n, n > 0)),
];

function ownMetrics(t, components) {
  const rows = components.flatMap((c) => Object.entries(c.metrics ?? {}).map(([name, m]) => ({ id: c.id, name, ...m })));
  return rows.length > 0 && card("Metrics of the topology's own code", null, table("metrics", [
    text("Component", (m) => m.id, (id) => componentLink(t, id)),
    text("Metric", (m) => m.name),
    number("Sum of the tasks", (m) => m.value),
    number("Change", (m) => m.rate, format.rate),
  ], rows));
}

const checkpointAge = (c) => (c.id ? tile("Checkpoint", format.span(c.ageSecs) + " ago", `${format.bytes(c.bytes)} in ${format.latency(c.durationMillis || 1)}`) : tile("Checkpoint", "none yet"));

export function flow() {
  const draw = graph(), names = filter("Filter components");
  return {
    view: (_, { topology: t, components, history }) => [
      tiles(usualTiles(t, false, t.checkpoint), t.checkpoint && checkpointAge(t.checkpoint), tile("Restarts", t.restarts + t.workerExits, `${t.workerExits} of whole workers`, t.restarts + t.workerExits > 0 && "bad")),
      draw(components, (id) => componentHref(t, id)),
      usualCharts(history, t),
      card("Components", names.box, table("components", [
        text("Component", (c) => c.id, (id, c) => [componentLink(t, id), c.spout && pill("spout")]),
        number("Tasks", (c) => c.taskCount),
        number("Skew", (c) => c.skew, (n, c) => (c.taskCount > 1 && n ? flagged(n.toFixed(1) + "×", n >= skewed) : format.none)),
        number("Executes", (c) => c.executeRate, (n, c) => (c.spout ? format.none : format.rate(n))),
        number("Emits", (c) => c.emitRate, format.rate),
        ...loadColumns,
      ], components.filter((c) => names.passes(c.id)), names.otherwise("None."))),
      ownMetrics(t, components),
    ],
  };
}

function taskTable(c) {
  const tasks = (c.tasks ?? []).map((task) => ({ ...task, spout: c.spout })), handled = (task) => (c.spout ? task.emitRate : task.executeRate);
  const most = Math.max(...tasks.map(handled)), mean = handled(c) / tasks.length;
  return card("Tasks", null, table("tasks", [
    number("Task", (task) => task.id, String),
    text("Worker", (task) => task.worker),
    number(c.spout ? "Emits" : "Executes", handled, (n) => h("span.long", bar(n / most, n && n >= skewed * mean && "busy", format.rate(n)))),
    ...loadColumns,
    number("Unacked", (task) => task.unacked, format.count),
    c.lag != null && number("Lag", (task) => task.lag, format.count),
    c.watermarkMillis != null && number("Watermark", (task) => task.watermarkMillis, (at, task) => (at == null ? format.none : behind(task) + " behind")),
  ], tasks, "No task has reported yet."));
}

function hotKeys(c) {
  const rows = (c.tasks ?? []).flatMap((task) => (task.hotKeys ?? []).map((k) => ({ ...k, task: task.id, share: (k.share * task.recentInputs) / c.recentInputs || 0 })));
  return rows.length > 0 && card("Hot keys", null, table("keys", [
    text("Key", (k) => k.key, (key) => h("code", key)),
    number("Task", (k) => k.task, String),
    number("Share of all tuples", (k) => k.share, (share) => h("span.long", bar(share))),
  ], rows.toSorted((a, b) => b.share - a.share).slice(0, 10)));
}

export const component = (id) => ({
  view(_, { topology: t, components, history }) {
    const c = components.find((other) => other.id === id);
    if (!c) return empty(`${t.name} has no component ${id}.`);
    return [
      tiles(usualTiles(c, !c.spout, c.spout && t.checkpoint), tile("Skew", c.skew ? c.skew.toFixed(1) + "×" : format.none, "the top task over the mean", c.skew >= skewed && "bad")),
      taskTable(c),
      hotKeys(c),
      usualCharts(history, c, !c.spout),
      c.from && card("Inputs", h("a", { href: url`#/topology/${t.name}/flame/${id}` }, "Flame graph"), table("inputs", [
        text("From", (input) => input.component, (source) => componentLink(t, source)),
        text("Stream", (input) => input.stream),
        text("Grouping", ({ grouping: g }) => [g.kind.replaceAll("_", " "), ...(g.fields ?? [])].join(" ")),
        number("From that component", (input) => (c.unknown ? null : c.inputs?.[input.component] ?? 0), format.rate),
      ], c.from)),
      ownMetrics(t, [c]),
    ];
  },
});

export const checkpoints = () => ({
  view(_, { topology: t, components, history }) {
    const c = t.checkpoint;
    if (!c) return empty("The topology takes no checkpoints.");
    return [
      tiles(
        tile("Age", format.span(c.ageSecs), c.id ? `of checkpoint ${c.id}` : "there is none yet"),
        tile("Duration", c.durationMillis + " ms"),
        tile("Size", format.bytes(c.bytes), format.count(c.keys) + " keys"),
        tile("Rollbacks", c.rollbacks, null, c.rollbacks > 0 && "bad")),
      charts(history, chart("Duration", history, [["last checkpoint", "checkpointMs", "accent"]], format.latency), chart("Size", history, [["keyed state", "checkpointBytes", "good"]], format.bytes)),
      card("Watermarks", null, table("watermarks", [
        text("Component", (row) => row.id, (id) => componentLink(t, id)),
        number("Event time", (row) => row.watermarkMillis / 1000, format.moment),
        number("Behind the clock", (row) => -row.watermarkMillis, (_, row) => behind(row)),
      ], components.filter((row) => row.watermarkMillis != null), "No component has a watermark.")),
    ];
  },
});
