import { get, post, url } from "./api.js";
import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { button, card, confirm, empty, field, notice, select } from "./widgets.js";

const leastShare = 0.002;

const shortName = (name) => name.replace(/^[^([]*\//, "");

// A package has one hue. The runtime's and gale's own frames are cool, and the rest warm.
function hueOf(name) {
  const hash = [...shortName(name).split(".")[0]].reduce((sum, c) => (31 * sum + c.charCodeAt(0)) % 997, 0);
  return /^(runtime|syscall|internal)\b|\/gale\/(internal|worker|topology|multilang)/.test(name) ? 200 + (hash % 30) : 8 + (hash % 42);
}

export function flame(component) {
  let result = null, zoomed = [];
  const show = (id, path) => {
    [component, zoomed] = [id, path];
    redraw();
  };
  const frame = (f, path, parent, whole) =>
    h(".frame", { style: `width:${(100 * f.nanos) / parent}%` },
      button(shortName(f.name), () => show(component, path), { style: `--hue:${hueOf(f.name)}`, title: `${f.name}\n${format.latency(f.nanos / 1e6)}, ${((100 * f.nanos) / whole).toFixed(1)}%` }),
      h(".callees", (f.children ?? []).filter((c) => c.nanos >= leastShare * whole).map((c) => frame(c, [...path, c], f.nanos, whole))));

  const record = (t) => confirm({
    title: `Profile ${t.name}?`,
    explain: "Each worker records what its CPU does. Shell children are not seen.",
    fields: field("Seconds", "seconds", 10, { min: 1, max: 600 }),
    verb: "Record",
    act: ({ seconds }) => post(url`ui/topology/${t.id}/record?seconds=${seconds}`),
  });
  return {
    async load({ topology: t }) {
      const latest = await get(url`ui/topology/${t.id}/flame?known=${result?.version ?? ""}`);
      if (latest.version !== result?.version) zoomed = [];
      result = { ...result, ...latest };
    },
    view(_, { topology: t }) {
      const parts = (result.root.children ?? []).toSorted((a, b) => b.nanos - a.nanos), files = Object.values(result.recordings).filter(Boolean);
      const root = component ? parts.find((part) => part.name === component) : result.root, top = zoomed.at(-1) ?? root;
      const options = [["", "All components"], ...parts.map((part) => [part.name, `${part.name}: ${format.percent(part.nanos / result.root.nanos)}`])];
      return card("CPU flame graph", [
        files.length > 0 && h("span.muted", `${format.plural(files.length, "worker")}, ${format.moment(Math.min(...files.map((f) => Date.parse(f.modified))) / 1000)}`),
        select("Component", options, component, (id) => show(id, [])),
        zoomed.length > 0 && button("Zoom out", () => show(component, [])),
        button(result.recording ? "Recording…" : "Record…", () => record(t), { class: "primary", disabled: result.recording }),
      ], h(".notices", result.failures.map((failure) => notice("warn", failure))),
      top?.nanos ? h(".flame", frame(top, zoomed, top.nanos, top.nanos)) : empty(files.length ? "The last recording has no sample of this." : "Record a profile to see where the CPU goes."));
    },
  };
}
