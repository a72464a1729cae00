import { redraw } from "./dom.js";

const waitMs = 1000;

/**
 * A tab's own data may come from a Nimbus that is stalled. The page waits only a moment for it, so that it can still say so.
 * @param {(data: object) => unknown} [load]
 * @returns {{load: (data: object) => Promise<void>, outcome: () => ({own?: unknown, failure?: string} | undefined)}}
 *   The outcome is that of the last load that has ended.
 */
export function tabLoader(load) {
  let outcome, pending;
  const run = async (/** @type {object} */ data) => {
    try {
      outcome = { own: await load?.(data) };
    } catch (error) {
      outcome = { failure: error.message };
    }
  };
  return {
    outcome: () => outcome,
    async load(data) {
      pending ??= run(data).then(() => {
        pending = null;
        redraw();
      });
      await Promise.race([pending, new Promise((resolve) => setTimeout(resolve, waitMs))]);
    },
  };
}
