export const none = "–";

function scaled(n, step, units) {
  let unit = 0;
  for (; Math.abs(n) >= 999.5 && unit < units.length - 1; unit++) n /= step;
  return Number(n.toPrecision(3)) + units[unit];
}

export const count = (n) => (n == null ? none : scaled(n, 1000, ["", "k", "M", "G", "T"]));
export const exact = (n) => (n == null ? none : n.toLocaleString("en", { maximumSignificantDigits: 15 }));
export const rate = (n) => (n == null ? none : count(Math.round(n * 100) / 100) + "/s");
export const bytes = (n) => (n == null ? none : scaled(n, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]));
export const percent = (share) => (share == null ? none : Math.round(100 * share) + "%");
export const latency = (ms) => (ms ? scaled(ms * 1e6, 1000, [" ns", " µs", " ms", " s"]) : none);
export const clock = (secs) => new Date(secs * 1000).toLocaleTimeString("en-GB");
export const moment = (secs) => new Date(secs * 1000).toLocaleString("sv");
export const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const address = ({ host, port }) => `${host.includes(":") ? `[${host}]` : host}:${port}`;

export function span(secs) {
  secs = Math.max(Math.round(secs), 0);
  const parts = [[secs / 86400, "d"], [(secs / 3600) % 24, "h"], [(secs / 60) % 60, "m"], [secs % 60, "s"]];
  const first = parts.findIndex(([n]) => n >= 1);
  return first < 0 ? "0s" : parts.slice(first, first + 2).map(([n, unit]) => Math.floor(n) + unit).join(" ");
}
