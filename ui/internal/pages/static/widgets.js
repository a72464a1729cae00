import { h, redraw, reload, render } from "./dom.js";
import * as format from "./format.js";

export const card = (title, tools, ...body) => h("section.card", h("header", h("h2", title), h(".tools", tools)), body);
export const tiles = (...all) => h(".tiles", all);
export const tile = (label, value, note, tone) => h(".tile", h(".label", label), h(".value", { class: tone }, value), h(".note", note));
export const empty = (text) => h("p.empty", text);
export const notice = (tone, text) => h("p.notice", { class: tone, role: "status" }, text);
export const button = (text, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, text);
export const pill = (text, tone) => h("span.pill", { class: tone }, text);
export const status = (text) => pill(text.toLowerCase(), { ACTIVE: "good", KILLED: "bad" }[text] ?? "warn");
export const flagged = (text, wrong) => h("span", { class: wrong && "bad" }, text);
export const alerts = (all) => all.map((a) => notice("bad", `${a.text} (since ${format.clock(Date.parse(a.since) / 1000)})`));

export function bar(share, tone, text = format.percent(share)) {
  return h("span.bar", h("span.track", h("span", { class: tone, style: `width:${Math.min(100 * (share || 0), 100)}%` })), h("span.figure", text));
}

// The options are [value, text].
export function select(label, options, chosen, choose) {
  const onchange = (e) => choose(options[e.target.selectedIndex][0]);
  return h("select", { "aria-label": label, onchange }, options.map(([value, text]) => h("option", { selected: value === chosen }, text)));
}

export function segments(options, chosen, choose) {
  return h(".segments", options.map(([value, text]) => button(text, () => choose(value), { "aria-pressed": String(value === chosen) })));
}

// A filter is a search box, and the test of a text against it.
export function filter(label) {
  let wanted = "";
  const oninput = (e) => {
    wanted = e.target.value.toLowerCase();
    redraw();
  };
  return { box: h("input", { type: "search", placeholder: label, "aria-label": label, oninput }), passes: (text) => text.toLowerCase().includes(wanted) };
}

// A column sorts by value(row), and shows show(value, row).
export const text = (title, value, show = (v) => v) => ({ title, value, show });
export const number = (title, value, show = format.exact) => ({ title, value, show, class: "number" });

const orders = new Map();

// A table keeps its order, under its name, for as long as the tab is open.
export function table(name, columns, rows, otherwise = "None.") {
  if (!rows.length) return empty(otherwise);
  columns = columns.filter(Boolean);
  const order = orders.get(name), sorted = columns.find((c) => c.title === order?.title);
  if (sorted) {
    const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a ?? -1) - (b ?? -1));
    rows = rows.toSorted((a, b) => order.sign * compare(sorted.value(a), sorted.value(b)));
  }
  const heading = (c) => {
    const sort = () => {
      orders.set(name, { title: c.title, sign: c === sorted ? -order.sign : c.class ? -1 : 1 });
      redraw();
    };
    return h("th", { class: c.class, "aria-sort": c === sorted && (order.sign > 0 ? "ascending" : "descending") }, button(c.title, sort));
  };
  const line = (row) => h("tr", columns.map((c) => h("td", { class: c.class }, c.show(c.value(row), row))));
  return h(".scroll", h("table", { "aria-label": name }, h("thead", h("tr", columns.map(heading))), h("tbody", rows.map(line))));
}

export function field(label, name, value, attributes) {
  return h("label", h("span", label), h("input", { name, value, type: "number", min: 0, required: true, ...attributes }));
}

// confirm calls act with the form's values, and stays open to show a refusal.
export function confirm({ title, explain, fields = [], verb, danger, act }) {
  const dialog = document.querySelector("dialog"), key = Symbol();
  const draw = (busy, failure) =>
    render(dialog, h("form", { key, onsubmit },
      h("h2", title),
      h("p", explain),
      h(".fields", fields),
      failure && notice("bad", failure),
      h("footer", button("Cancel", () => dialog.close()), h("button", { class: danger ? "danger" : "primary", disabled: busy }, verb))));
  async function onsubmit(e) {
    e.preventDefault();
    draw(true);
    try {
      await act(Object.fromEntries(new FormData(e.target)));
      dialog.close();
      reload();
    } catch (error) {
      draw(false, error.message);
    }
  }
  draw(false);
  dialog.showModal();
}
