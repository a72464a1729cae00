import { h, redraw } from "./dom.js";
import * as format from "./format.js";
import { markLines, runs, startOf } from "./timeline.js";

// All charts of a page show the values of the time under the pointer.
let pointed = null;

// ceiling returns a round number, whose half is round too.
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= most * 0.999999);
}

// Each series is [label, field, colour]. A point that lacks the field is a gap in its line.
export function chart(title, timeline, series, show, { top } = {}) {
  const { points, marks, to: last } = timeline, first = startOf(timeline);
  const value = (p, field) => p?.[field];
  series = series.filter(([, field], i) => i === 0 || points.some((p) => value(p, field) != null));
  top ??= ceiling(Math.max(0, ...series.flatMap(([, field]) => points.map((p) => value(p, field) ?? 0))) || 1);
  const x = (p) => (100 * (p.time - first)) / (last - first || 1);
  const shown = (pointed && points.findLast((p) => p.time <= pointed)) || points.at(-1);
  const label = (time) => (last - first >= 86400 ? format.moment(time).slice(5, -3) : format.clock(time));

  const plot = ([, field, colour], i) =>
    h("g", { style: `color:var(--${colour})` }, runs(points, (p) => value(p, field) != null).map((drawn) => {
      const line = drawn.map((p) => `${Math.max(x(p), 0).toFixed(2)},${(100 - (100 * value(p, field)) / top).toFixed(2)}`).join(" ");
      return [i === 0 && h("polygon", { points: `${Math.max(x(drawn[0]), 0)},100 ${line} ${x(drawn.at(-1))},100` }), h("polyline", { points: line })];
    }));
  const point = (time) => {
    pointed = time;
    redraw();
  };
  const onpointermove = (e) => {
    const box = e.currentTarget.getBoundingClientRect();
    point(first + ((last - first) * (e.clientX - box.left)) / box.width);
  };
  return h("section.card.chart",
    h("header", h("h2", title), pointed && shown ? h("span.muted", label(shown.time)) : null),
    h(".legend", series.map(([label, field, colour]) => h("span", h("i", { style: `background:var(--${colour})` }), label, h("b", show(value(shown, field)))))),
    h(".plot",
      h(".scale", h("span", show(top)), h("span", show(top / 2)), h("span", "0")),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title, onpointermove, onpointerleave: () => point(null) },
        h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
        series.map(plot).reverse(),
        markLines(marks, x),
        pointed && shown ? h("path.cursor", { d: `M${x(shown)} 0V100` }) : null),
      h(".times", [first, (first + last) / 2, last].map((t) => h("span", label(t))))));
}

export function sparkline(values) {
  const top = 1.1 * Math.max(...values, 1e-9);
  const points = values.map((v, i) => ({ v, x: (100 * i) / Math.max(values.length - 1, 1) }));
  return h("svg.spark", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, runs(points, (p) => p.v != null).map((drawn) => {
    const line = drawn.map((p) => `${p.x},${100 - (100 * p.v) / top}`).join(" ");
    return [h("polygon", { points: `${drawn[0].x},100 ${line} ${drawn.at(-1).x},100` }), h("polyline", { points: line })];
  }));
}
