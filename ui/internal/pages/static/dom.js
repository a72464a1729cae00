// Views are trees of plain objects. Text only ever becomes a text node, so nothing that a
// topology names or prints can be taken for markup.

// h("a.link.big", {href}, ...children). The attributes may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object && !children[0].tag ? children.shift() : {};
  const attributes = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  return { tag: tag || "div", attributes, children: flatten(children) };
}

// What is left out keeps its place as empty text, so that its siblings keep their elements.
const flatten = (children) => children.flat(Infinity).map((c) => (c?.tag ? c : c == null || c === false ? "" : String(c)));

// render changes as little as it can, so that focus, selection and scrolling outlast an update.
export function render(parent, views) {
  views = flatten([views]);
  const nodes = [...parent.childNodes];
  views.forEach((view, i) => {
    let node = nodes[i];
    if (!node || node.view?.tag !== view.tag || node.view?.attributes.key !== view.attributes?.key) {
      const fresh = create(parent, view);
      node ? node.replaceWith(fresh) : parent.append(fresh);
      node = fresh;
    }
    update(node, view);
  });
  nodes.slice(views.length).forEach((node) => node.remove());
}

function create(parent, view) {
  if (!view.tag) return document.createTextNode(view);
  return document.createElementNS(view.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, view.tag);
}

function update(node, view) {
  if (!view.tag) {
    if (node.data !== view) node.data = view;
    return;
  }
  if (node.view === view) return;
  const old = node.view?.attributes ?? {};
  for (const name in { ...old, ...view.attributes }) {
    const value = view.attributes[name];
    if (value === old[name] || name === "key") continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.view = view;
  render(node, view.children);
}

// A page calls redraw when its own state has changed, and reload when it wants new data.
export const redraw = () => dispatchEvent(new Event("gale-redraw"));
export const reload = () => dispatchEvent(new Event("gale-reload"));
