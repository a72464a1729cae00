import { h, redraw } from "./dom.js";
import * as format from "./format.js";

// All charts of a page show the values of the time under the pointer.
let pointed = null;

// ceiling returns a round number, whose half is round too.
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= most * 0.999999);
}

// Each series is [label, field, colour]. With gaps, a 0 means that there was no sample.
export function chart(title, points, series, show, { top, gaps } = {}) {
  const first = points[0]?.time, last = points.at(-1)?.time;
  const value = (p, field) => p?.[field] ?? 0;
  top ??= ceiling(Math.max(0, ...series.flatMap(([, field]) => points.map((p) => value(p, field)))) || 1);
  const x = (p) => (100 * (p.time - first)) / (last - first || 1);
  const shown = (pointed && points.find((p) => p.time >= pointed)) || points.at(-1);

  const plot = ([, field, colour], i) => {
    const drawn = points.filter((p) => !gaps || value(p, field));
    const line = drawn.map((p) => `${x(p).toFixed(2)},${(100 - (100 * value(p, field)) / top).toFixed(2)}`).join(" ");
    const area = drawn.length > 1 && i === 0 && h("polygon", { points: `${x(drawn[0])},100 ${line} ${x(drawn.at(-1))},100` });
    return h("g", { style: `color:var(--${colour})` }, area, h("polyline", { points: line }));
  };
  const point = (time) => {
    pointed = time;
    redraw();
  };
  const onpointermove = (e) => {
    const box = e.currentTarget.getBoundingClientRect();
    point(first + ((last - first) * (e.clientX - box.left)) / box.width);
  };
  return h("section.card.chart",
    h("header", h("h2", title), pointed && shown ? h("span.muted", format.clock(shown.time)) : null),
    h(".legend", series.map(([label, field, colour]) => h("span", h("i", { style: `background:var(--${colour})` }), label, h("b", show(value(shown, field)))))),
    h(".plot",
      h(".scale", h("span", show(top)), h("span", show(top / 2)), h("span", "0")),
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title, onpointermove, onpointerleave: () => point(null) },
        h("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }),
        series.map(plot).reverse(),
        pointed && shown ? h("path.cursor", { d: `M${x(shown)} 0V100` }) : null),
      h(".times", points.length > 1 && [first, (first + last) / 2, last].map((t) => h("span", format.clock(t))))));
}

export function sparkline(values) {
  const top = 1.1 * Math.max(...values, 1e-9);
  const line = values.map((v, i) => `${(100 * i) / Math.max(values.length - 1, 1)},${100 - (100 * v) / top}`).join(" ");
  return h("svg.spark", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, h("polygon", { points: `0,100 ${line} 100,100` }), h("polyline", { points: line }));
}
