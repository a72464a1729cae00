import { get, post, url } from "./api.js";
import { h } from "./dom.js";
import { address } from "./format.js";
import { prepare } from "./prepare.js";
import { button, confirm, field } from "./widgets.js";

const route = (t) => url`api/v1/topology/${t.id}`;
const waitField = (page) => field("Seconds to let tuples drain", "wait", page.msgTimeout);

function pause(t) {
  const [verb, explain] = t.status === "INACTIVE" ? ["Activate", "Its spouts emit again."] : ["Deactivate", "Its spouts stop. The workers run on, and finish what is under way."];
  return button(verb, () => confirm({ title: `${verb} ${t.name}?`, explain, verb, act: () => post(`${route(t)}/${verb.toLowerCase()}`) }));
}

async function rebalance(t) {
  const page = await prepare("Rebalance", t.name, route(t));
  if (!page) return;
  const components = [...page.spouts, ...page.bolts], idOf = (c) => c.spoutId ?? c.boltId;
  confirm({
    title: `Rebalance ${t.name}?`,
    explain: "Its spouts pause, and its executors are placed afresh. A component keeps its number of tasks; gale scale changes that.",
    fields: [
      waitField(page),
      field("Workers", "workers", t.wantedWorkers || page.workersTotal || 1, { min: 1 }),
      components.map((c, i) => c.tasks > 1 && field(`Executors of ${idOf(c)}`, i, c.executors, { min: 1, max: c.tasks })),
    ],
    verb: "Rebalance",
    act(form) {
      const changed = components.flatMap((c, i) => (form[i] && Number(form[i]) !== c.executors ? [[idOf(c), Number(form[i])]] : []));
      return post(route(t) + url`/rebalance/${form.wait}`, { rebalanceOptions: { numWorkers: Number(form.workers), executors: Object.fromEntries(changed) } });
    },
  });
}

async function kill(t) {
  const page = await prepare("Kill", t.name, route(t));
  if (!page) return;
  confirm({
    title: `Kill ${t.name}?`,
    explain: "Its spouts stop, and after the wait it is removed. Only a new submit brings it back.",
    fields: waitField(page),
    verb: "Kill",
    danger: true,
    async act(form) {
      await post(route(t) + url`/kill/${form.wait}`);
      location.hash = "#/";
    },
  });
}

export const actions = (t) => h(".tools", t.status !== "KILLED" && [pause(t), button("Rebalance", () => rebalance(t))], button("Kill", () => kill(t), { class: "bad" }));

export function workerActions(t, worker, showFiles) {
  const ask = (verb, action, explain, danger) =>
    button(verb, () => confirm({ title: `${verb}: ${address(worker)}?`, explain, verb, danger, act: () => act(action) }));
  async function act(action) {
    const reply = await post(route(t) + url`/profiling/${action}/${address(worker)}`);
    if (action.startsWith("dump")) showFiles();
    if (reply.status === "pending") throw new Error(reply.message);
  }
  return h(".tools",
    ask("Dump stacks", "dumpjstack", "They appear among the worker's files. This waits until they are written."),
    ask("Dump heap", "dumpheap", "The dump appears among the worker's files. A JVM stands still while it writes one."),
    ask("Restart", "restartworker", "The worker stops, and starts again in the same slot.", true));
}

const choice = (label, name, options) => h("label", h("span", label), h("select", { name }, options.map(([value, text]) => h("option", { value }, text ?? value))));

export function setLevel(t, components) {
  confirm({
    title: "Change a log level?",
    explain: "It holds in all workers of " + t.name + ".",
    fields: [
      choice("Logger", "logger", [["ROOT"], ...components.map((c) => [c.id])]),
      choice("Level", "level", [["DEBUG"], ["INFO"], ["WARN"], ["ERROR"], ["", "as at the start"]]),
      field("Seconds, or 0 for good", "timeout", 300),
    ],
    verb: "Change",
    act: (form) => post(route(t) + "/logconfig", { namedLoggerLevels: { [form.logger]: { target_level: form.level || null, timeout: Number(form.timeout) } } }),
  });
}

export function setSampling(t, components) {
  confirm({
    title: "Sample tuples?",
    explain: "Each worker writes that share of the emits to its disk, which slows it. Sampling goes on until it is set to 0. A setting for all replaces those of single components.",
    fields: [choice("Component", "component", [["", "all"], ...components.map((c) => [c.id])]), field("Percent", "percent", 1, { max: 100, step: "any" })],
    verb: "Sample",
    act: (form) => post(route(t) + (form.component && url`/component/${form.component}`) + url`/debug/${form.percent > 0 ? "enable" : "disable"}/${form.percent}`),
  });
}
