import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { labelsOf } from "./labels.js";
import { box, layout } from "./layout.js";
import { button, card, empty, filter } from "./widgets.js";

const margin = 36;
// A small graph is not blown up to fill the window, and a long one not shrunk past seeing.
const widths = { least: 1150, most: 6000 };
const maxLabels = 40;
const searchFrom = 10;

const groupingOf = ({ grouping: g }) => g.kind.replaceAll("_", " ") + (g.fields ? ` (${g.fields.join(", ")})` : "");

// The count of tasks shares its line with the name.
const roomForName = (c) => box.width - 32 - 8 * `×${c.taskCount}`.length;

function node(c, at, href, name, emphasis) {
  const meter = (y, label, share, tone) => [
    h("text.small", { x: 12, y: y + 5 }, label),
    h("rect.track", { x: 64, y, width: 76, height: 4, rx: 2 }),
    h("rect", { class: tone, x: 64, y, width: 76 * share, height: 4, rx: 2 }),
    h("text.small.end", { x: box.width - 12, y: y + 5 }, format.percent(share)),
  ];
  const style = `--load:${format.percent(c.busy ** 2)};--held:${format.percent(c.backpressure ?? 0)}`;
  return h("a.node", { href, style, class: emphasis, "aria-label": c.id },
    h("g", { transform: `translate(${at.x} ${at.y - box.height / 2})` },
      h("title", c.id),
      h("rect.body", { ...box, rx: c.spout ? 18 : 8 }),
      h("text.name", { x: 12, y: 23 }, name),
      h("text.small.end", { x: box.width - 12, y: 23 }, "×" + c.taskCount),
      h("text", { x: 12, y: 43 }, format.rate(c.spout ? c.emitRate : c.executeRate)),
      c.failRate > 0
        ? h("text.small.end.bad", { x: box.width - 12, y: 43 }, format.rate(c.failRate) + " fail")
        : h("text.small.end", { x: box.width - 12, y: 43 }, c.p99Ms ? "p99 " + format.latency(c.p99Ms) : c.meanMs ? "mean " + format.latency(c.meanMs) : ""),
      c.spout ? h("text.small", { x: 12, y: 63 }, c.lag == null ? "spout" : `spout, lags by ${format.count(c.lag)}`) : meter(58, "busy", c.busy, "busy"),
      meter(73, "blocked", c.backpressure, "blocked")));
}

function edge(e, target, labelled) {
  const inputs = target.from.filter((input) => input.component === e.source), rate = target.unknown ? null : target.inputs?.[e.source] ?? 0;
  return h("g.edge", { class: rate > 0 && labelled && "flowing" },
    h("title", inputs.map((input) => `${e.source} → ${e.target}: ${input.stream}, ${groupingOf(input)}`).join("\n")),
    h("path", { d: e.path, "marker-end": "url(#arrow)", "stroke-width": 1.2 + Math.log10(1 + rate) / 4 }),
    labelled && [
      h("text", { x: e.label.x, y: e.label.y - 7 }, format.rate(rate)),
      h("text.small", { x: e.label.x, y: e.label.y + 15 }, inputs[0].grouping.kind.replaceAll("_", " ").replace("or shuffle", "")),
    ]);
}

// around returns a frame in which these boxes are as large as in a small graph, if they all fit.
function around(places) {
  const [left, right] = [Math.min(...places.map((at) => at.x)), Math.max(...places.map((at) => at.x)) + box.width];
  const [top, bottom] = [Math.min(...places.map((at) => at.y)), Math.max(...places.map((at) => at.y))];
  const width = Math.max(right - left + 2 * margin, widths.least), height = bottom - top + box.height + 2 * margin;
  return { x: (left + right - width) / 2, y: (top + bottom - height) / 2, width, height };
}

// graph returns a view that keeps its zoom.
export function graph() {
  let frame = null, grip = null, dragged = false;
  const move = (next) => {
    frame = next;
    redraw();
  };
  const search = filter("Find components", "find", () => move(null));
  return (components, hrefOf) => {
    if (!components.length) return card("Graph", null, empty("Nimbus lacks this topology's code."));
    const { nodes, edges, bounds } = layout(components), byID = new Map(components.map((c) => [c.id, c]));
    const width = Math.min(Math.max(bounds.width + 2 * margin, widths.least), widths.most), height = bounds.height + 2 * margin;
    const fit = { x: Math.min((bounds.width - width) / 2, -margin), y: bounds.y - margin, width, height };
    const labels = labelsOf(new Map(components.map((c) => [c.id, roomForName(c)])));
    const found = search.wanted() ? components.filter((c) => search.passes(c.id)) : null;
    const now = frame ?? (found?.length ? around(found.map((c) => nodes.get(c.id))) : fit);
    const zoom = (by, at = { x: now.x + now.width / 2, y: now.y + now.height / 2 }) => {
      by = Math.min(Math.max(now.width * by, 300), 4 * Math.max(bounds.width, width)) / now.width;
      move({ x: at.x - (at.x - now.x) * by, y: at.y - (at.y - now.y) * by, width: now.width * by, height: now.height * by });
    };
    const pointOf = (e) => new DOMPoint(e.clientX, e.clientY).matrixTransform(e.currentTarget.getScreenCTM().inverse());
    const gestures = {
      onwheel(e) {
        if (!e.ctrlKey && !e.metaKey) return;
        e.preventDefault();
        zoom(Math.exp(Math.max(Math.min(e.deltaY, 30), -30) / 100), pointOf(e));
      },
      onpointerdown(e) {
        [grip, dragged] = [{ from: now, x: e.clientX, y: e.clientY, scale: e.currentTarget.getScreenCTM().a }, false];
      },
      onpointermove(e) {
        if (!grip || !e.buttons) return void (grip = null);
        const [dx, dy] = [e.clientX - grip.x, e.clientY - grip.y];
        if ((dragged ||= Math.hypot(dx, dy) > 4)) move({ ...grip.from, x: grip.from.x - dx / grip.scale, y: grip.from.y - dy / grip.scale });
      },
      onclick: () => !dragged,
      ondragstart: () => false,
    };
    const key = (tone, text) => h("span", h("i", { style: `background:var(--${tone})` }), text);
    return card("Graph", [
      found && h("span.muted", found.length ? `${found.length} of ${components.length} found` : search.otherwise()),
      (found != null || components.length >= searchFrom) && search.box,
      h(".legend", key("accent", "has room"), key("busy", "busy"), key("blocked", "backpressured")),
      h(".segments", button("−", () => zoom(1.5), { "aria-label": "Zoom out" }), button("Fit", () => move(null)), button("+", () => zoom(1 / 1.5), { "aria-label": "Zoom in" })),
    ], h(".scroll.canvas",
      h("svg.graph", { viewBox: `${now.x} ${now.y} ${now.width} ${now.height}`, style: `aspect-ratio:${fit.width}/${fit.height}`, ...gestures },
        h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse", orient: "auto" }, h("path", { d: "M0 0L8 4L0 8z" })),
        edges.map((e) => edge(e, byID.get(e.target), edges.length <= maxLabels)),
        components.map((c) => node(c, nodes.get(c.id), hrefOf(c.id), labels.get(c.id), found && (search.passes(c.id) ? "found" : "dim"))))));
  };
}
