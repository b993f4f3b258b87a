// Elements are described with `h` and put on the page with `render`. Strings become text nodes,
// never markup.

export const $ = (selector, within = document) => within.querySelector(selector);

/**
 * `properties` are attributes, except `on…` handlers, `value`, `checked`, `style` (an object),
 * `key` (which tells an element from its siblings) and `created` (called with the new node).
 */
export const h = (tag, properties = {}, ...children) => ({ tag, properties, children });

const SVG_TAGS = new Set(["svg", "path"]);
const drawn = new WeakMap();

/**
 * Makes `parent` hold `children`, leaving out falsy ones. An element that was there before is kept,
 * and with it the focus, whatever was typed into it, and its loaded picture.
 */
export function render(parent, ...children) {
  const old = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.key ?? node, node]));
  const nodes = keyed(children, "").map(([key, child]) => {
    const node = old.get(key) ?? create(child);
    old.delete(key);
    if (child.tag) {
      setProperties(node, drawn.get(node)?.properties ?? {}, child.properties);
      render(node, child.children);
    } else if (node.data !== child) node.data = child;
    if (!drawn.has(node)) child.properties?.created?.(node);
    drawn.set(node, { key, properties: child.properties });
    return node;
  });
  for (const node of old.values()) discard(node);
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Without a `key`, a child is known by its position, in which falsy ones count too. */
function keyed(children, path) {
  return children.flatMap((child, position) => {
    if (Array.isArray(child)) return keyed(child, `${path}${position}.`);
    if (!child) return [];
    const key = child.properties?.key;
    return [[`${child.tag} ${key === undefined ? path + position : `#${key}`}`, child]];
  });
}

function create({ tag }) {
  if (!tag) return document.createTextNode("");
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function discard(node) {
  node.remove();
  // Or the thumbnails that were scrolled past would go on loading, ahead of those in view.
  for (const image of node.querySelectorAll?.("img") ?? []) image.removeAttribute("src");
  // A player would go on downloading, and hold one of the browser's few connections.
  if (node instanceof HTMLVideoElement) {
    node.removeAttribute("src");
    node.load();
  }
}

function setProperties(node, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name] || name === "key" || name === "created") continue;
    if (name === "style") {
      for (const [rule, text] of Object.entries(value)) node.style.setProperty(rule, text);
    } else if (name.startsWith("on") || name === "value" || name === "checked") node[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) {
      node.removeAttribute(name);
    } else node.setAttribute(name, value);
  }
}

export const classes = (...names) => names.filter(Boolean).join(" ");
