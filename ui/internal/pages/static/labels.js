// Shortens the components' names to the width of the graph's boxes, so that they can still be told apart.

const pen = document.createElement("canvas").getContext("2d");
// So many characters are kept on each side of the part in which names differ.
const margin = 3;

/**
 * @param {string} name
 * @param {number} width
 * @returns {string} The name, without as much of its middle as does not fit.
 */
function fit(name, width) {
  const letters = [...name];
  let label = name;
  for (let kept = Math.min(letters.length - 1, 60); kept > 1 && pen.measureText(label).width > width; kept--) {
    label = `${letters.slice(0, Math.floor(kept / 2)).join("")}…${letters.slice(-Math.ceil(kept / 2)).join("")}`;
  }
  return label;
}

/**
 * @param {string[][]} words
 * @returns {number} The length of the start that all share.
 */
function shared([first, ...rest]) {
  const differs = first.findIndex((letter, i) => rest.some((word) => word[i] !== letter));
  return differs < 0 ? first.length : differs;
}

/**
 * @param {string[]} names Several that would look alike.
 * @returns {string[]} Each without the start and the end that all share.
 */
function differences(names) {
  const words = names.map((name) => [...name]);
  const start = Math.max(shared(words) - margin, 0), end = Math.max(shared(words.map((word) => word.toReversed())) - margin, 0);
  return words.map((word) => `${start ? "…" : ""}${word.slice(start, Math.max(word.length - end, start + 2 * margin)).join("")}${end ? "…" : ""}`);
}

/**
 * @param {string} name
 * @param {string} part What sets it off from others.
 * @param {number} width
 * @returns {string} The part, after as much of the name's start as fits.
 */
function withStart(name, part, width) {
  const start = part.startsWith("…") ? [...name.slice(0, name.indexOf(part.replace(/^…|…$/g, "")))].slice(0, 30) : [];
  while (start.length && pen.measureText(start.join("") + part).width > width) start.pop();
  return fit(start.join("") + part, width);
}

/**
 * @param {Map<string, string>} labels
 * @returns {string[][]} The groups of names that have one label.
 */
const alike = (labels) => [...Map.groupBy(labels.keys(), (name) => labels.get(name)).values()].filter((names) => names.length > 1);

let last = { key: "", labels: new Map() };

/**
 * @param {Map<string, number>} widths The room for each name.
 * @returns {Map<string, string>} A label for each name. No two are the same.
 */
export function labelsOf(widths) {
  const key = JSON.stringify([...widths]);
  if (key === last.key) return last.labels;
  pen.font = `620 14px ${getComputedStyle(document.body).fontFamily}`;
  const labels = new Map([...widths].map(([name, width]) => [name, fit(name, width)]));
  for (const names of alike(labels)) {
    differences(names).forEach((part, i) => labels.set(names[i], withStart(names[i], part, widths.get(names[i]))));
  }
  alike(labels).flat().forEach((name, i) => labels.set(name, fit(`${labels.get(name)} #${i + 1}`, widths.get(name))));
  last = { key, labels };
  return labels;
}
