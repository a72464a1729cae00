import { choose, chosen } from "./address.js";
import { h, redraw, reload, render } from "./dom.js";
import * as format from "./format.js";

export const card = (title, tools, ...body) => h("section.card", h("header", h("h2", title), h(".tools", tools)), body);
export const tiles = (...all) => h(".tiles", all);
export const tile = (label, value, note, tone) => h(".tile", h(".label", label), h(".value", { class: tone }, value), h(".note", note));
export const empty = (text) => h("p.empty", text);
export const notice = (tone, text) => h("p.notice", { class: tone, role: "status" }, text);
export const button = (text, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, text);
export const pill = (text, tone) => h("span.pill", { class: tone }, text);
export const flagged = (text, wrong) => h("span", { class: wrong && "bad" }, text);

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

// A filter is a search box, and the test of a text against it. The address holds it under its name.
export function filter(label, name = "filter", changed = redraw) {
  const value = chosen(name);
  let wanted = value;
  const oninput = (e) => {
    wanted = e.target.value;
    choose({ [name]: wanted });
    changed();
  };
  return {
    box: h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput }),
    passes: (text) => text.toLowerCase().includes(wanted.toLowerCase()),
    wanted: () => wanted,
    otherwise: (text) => (wanted ? `Nothing matches the filter “${wanted}”.` : text),
  };
}

// A column sorts by value(row), and shows show(value, row).
export const text = (title, value, show = (v) => h("span.name", v)) => ({ title, value, show });
export const number = (title, value, show = format.exact) => ({ title, value, show, class: "number" });

// The address holds a table's order under its name: a column's title, with "-" before it for descending.
export function table(name, columns, rows, otherwise = "None.") {
  if (!rows.length) return empty(otherwise);
  columns = columns.filter(Boolean);
  const written = chosen("sort." + name), order = { title: written.replace(/^-/, ""), sign: written.startsWith("-") ? -1 : 1 };
  const sorted = columns.find((c) => c.title === order.title);
  if (sorted) {
    const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a ?? -1) - (b ?? -1));
    rows = rows.toSorted((a, b) => order.sign * compare(sorted.value(a), sorted.value(b)));
  }
  const heading = (c) => {
    const sort = () => {
      choose({ ["sort." + name]: ((c === sorted ? order.sign > 0 : c.class) ? "-" : "") + c.title });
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
      busy && h("p.muted", "Waiting for an answer…"),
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
      const unanswered = !error.status || error.status > 500;
      draw(false, `${verb} failed: ${error.message}` + (unanswered ? ". If the request has reached Nimbus, it may still be carried out." : ""));
    }
  }
  draw(false);
  dialog.showModal();
}
