import { get } from "./api.js";
import { levelPill, toneOf } from "./condition.js";
import { h, redraw } from "./dom.js";
import { button, card, empty, notice, pill } from "./widgets.js";

// Evidence of several lines is a stack, or a whole error.
const evidence = (text) => h("li", text.includes("\n") ? h("pre.evidence", text) : text);
const finding = (f) => card(f.title, pill(f.kind, "warn"),
  h(".prose", h("ul", (f.evidence ?? []).map(evidence)), h("p", f.cure), f.command && h("pre.command", f.command)));

// An examination takes seconds, so the page does not wait for it.
export function doctor(pathOf) {
  let outcome, path;
  async function examine() {
    outcome = null;
    redraw();
    outcome = await get(path).catch((error) => error);
    redraw();
  }
  return {
    load(data) {
      path = pathOf(data);
      if (outcome === undefined) examine();
    },
    view: () => [
      card("Examination", [outcome?.level && levelPill(outcome.level), button("Examine again", examine, { disabled: !outcome })],
        !outcome ? empty("Watching for some seconds…") : outcome instanceof Error ? notice("bad", outcome.message) : notice(outcome.level === "OK" && outcome.findings?.length ? "warn" : toneOf(outcome.level), outcome.summary)),
      outcome?.findings?.map(finding),
    ],
  };
}
