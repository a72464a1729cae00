// A page has a title, a load that fetches its data, and a view of that data. Its freshness, if it has one, says how old the data is.
import { route as currentRoute } from "./address.js";
import { alertsPage } from "./alerts.js";
import { get } from "./api.js";
import { archive } from "./archive.js";
import { hosts, overview, settings, titled } from "./cluster.js";
import { oldWarning } from "./condition.js";
import { doctor } from "./doctor.js";
import { h, render } from "./dom.js";
import { moment } from "./format.js";
import { topology } from "./topology.js";
import { button, empty, notice } from "./widgets.js";

const refreshMs = 2000;

const sections = [
  { route: "", title: "Overview", icon: "M3 3h6v8H3zM13 3h6v4h-6zM13 11h6v8h-6zM3 15h6v4H3z", open: overview },
  { route: "alerts", title: "Alerts", icon: "M4 16h14l-2-3V9a5 5 0 0 0-10 0v4zM9 19h4", open: alertsPage },
  { route: "hosts", title: "Hosts", icon: "M3 4h16v6H3zM3 13h16v6H3zM6 7h1M6 16h1", open: hosts },
  { route: "logs", title: "Logs", icon: "M5 3h12v16H5zM8 7h6M8 11h6M8 15h4", open: archive },
  { route: "doctor", title: "Doctor", icon: "M2 11h4l3-7 4 14 3-7h4", open: () => titled("Doctor", doctor(() => "ui/doctor")) },
  { route: "configuration", title: "Configuration", icon: "M3 6h16M3 11h16M3 16h16M7 4v4M15 9v4M9 14v4", open: () => titled("Configuration", settings(() => get("api/v1/cluster/configuration"))) },
];

let visit = null, timer, drawing;

function navigate() {
  const [route = "", ...rest] = currentRoute().split("/").slice(1).map(unescaped);
  const section = sections.find((s) => s.route === route) ?? sections[0];
  visit = { section, key: location.hash, page: route === "topology" ? topology(...rest) : section.open(...rest) };
  document.title = `${visit.page.title} · gale`;
  document.querySelector("dialog").close();
  scrollTo(0, 0);
  load();
}

function unescaped(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

// One load runs at a time. After a failure the last data stays, greyed.
async function load() {
  const own = visit;
  if (!own || own.loading) return void (own && (own.again = true));
  clearTimeout(timer);
  [own.loading, own.again] = [true, false];
  try {
    [own.data, own.loaded, own.failure] = [await own.page.load(), Date.now() / 1000, null];
  } catch (error) {
    own.failure = error.message;
  }
  own.loading = false;
  if (own !== visit) return;
  draw();
  timer = setTimeout(() => document.hidden || load(), own.again ? 0 : refreshMs);
}

function switchTheme() {
  const dark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

const icon = (d) => h("svg.icon", { viewBox: "0 0 22 22", "aria-hidden": "true" }, h("path", { d }));

function draw() {
  const { page, data, loaded, failure, key } = visit;
  const freshness = loaded && page.freshness?.(data);
  const warning = failure ? failure + (loaded ? `. This page is from ${moment(freshness?.time ?? loaded)}.` : "") : freshness && oldWarning(freshness);
  const link = (s) => h("a", { href: "#/" + s.route, "aria-label": s.title, "aria-current": s === visit.section && "page" }, icon(s.icon), h("span", s.title));
  render(document.getElementById("app"), [
    h("aside",
      h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "gale"),
      h("nav", sections.map(link)),
      button([icon("M18 13A7.5 7.5 0 1 1 9 4a6 6 0 0 0 9 9z"), h("span", "Theme")], switchTheme, { "aria-label": "Switch the theme" })),
    h("main", { key }, warning && notice("bad", warning), h(".page", { class: warning && "stale" }, loaded ? page.view(data) : !failure && empty("Loading…"))),
  ]);
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("hashchange", navigate);
addEventListener("visibilitychange", load);
addEventListener("gale-reload", () => queueMicrotask(load));
addEventListener("gale-redraw", () => {
  cancelAnimationFrame(drawing);
  drawing = requestAnimationFrame(draw);
});
navigate();
