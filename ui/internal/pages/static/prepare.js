import { get, patienceMs } from "./api.js";
import { h, render } from "./dom.js";
import { button, notice } from "./widgets.js";

/**
 * Asks Nimbus for what an action's dialog needs. The dialog opens at once, and says so if there is no answer.
 * @param {string} verb
 * @param {string} name The topology's.
 * @param {string} path
 * @returns {Promise<?object>} The answer, or null after a failure or if the dialog was closed.
 */
export async function prepare(verb, name, path) {
  const dialog = document.querySelector("dialog"), key = Symbol();
  const draw = (/** @type {object} */ body) =>
    render(dialog, h("form", { key }, h("h2", `${verb} ${name}?`), body, h("footer", button("Close", () => dialog.close()))));
  const isShown = () => dialog.open && dialog.firstChild.view.attributes.key === key;
  draw(h("p", "Asking Nimbus…"));
  dialog.showModal();
  try {
    const answer = await get(path, patienceMs);
    return isShown() ? answer : null;
  } catch (error) {
    if (isShown()) draw(notice("bad", `${verb} failed, and nothing was changed, since ${name} cannot be read from Nimbus: ${error.message}`));
    return null;
  }
}
