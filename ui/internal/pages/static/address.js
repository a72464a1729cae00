// The address holds what a person has chosen on a page, after a "?", so that a reload or a link shows the same.

/** @returns {[string, URLSearchParams]} The route and the choices. */
function parts() {
  const [route, query] = location.hash.split(/\?(.*)/s);
  return [route || "#/", new URLSearchParams(query)];
}

/** @returns {string} The address without the choices. */
export const route = () => parts()[0];

/**
 * @param {string} name
 * @returns {string} The choice, or "" if none was made.
 */
export const chosen = (name) => parts()[1].get(name) ?? "";

/**
 * Changes the address without loading the page again. An empty value removes a choice.
 * @param {Record<string, string>} choices
 */
export function choose(choices) {
  const [path, query] = parts();
  for (const [name, value] of Object.entries(choices)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  history.replaceState(null, "", query.size ? `${path}?${query}` : path);
}

/**
 * @param {string} href A link to another of a topology's pages.
 * @returns {string} The link with this page's time range.
 */
export function withRange(href) {
  const kept = new URLSearchParams([...parts()[1]].filter(([name]) => name === "range" || name === "end"));
  return kept.size ? `${href}?${kept}` : href;
}
