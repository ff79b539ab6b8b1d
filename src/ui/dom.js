// Builds and updates elements. Strings become text nodes and nothing is ever parsed as HTML.

/**
 * @typedef {Node | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | Leaf[][]} Child
 * @typedef {string | number | boolean | null | undefined | ((event: never) => unknown)} Prop
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, Prop>} [props] A class list; or attributes, handlers and `--custom` properties.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof props === "string" ? { class: props } : props)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Like `fill`, but keeps the nodes that are already there, and with them focus, selection and scroll positions.
 * Nodes are paired by `data-key`, or else by position. Of their handlers, only `onclick` is carried over,
 * and what the reader has opened stays open.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const old = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const wanted = nodes(children).map((node, index) => {
    const twin = old.get(keyOf(node, index));
    old.delete(keyOf(node, index));
    return twin ? update(twin, node) : node;
  });
  const kept = new Set(wanted);
  for (const node of Array.from(parent.childNodes)) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/**
 * Tells screen readers about something that happened away from the focus.
 * @param {string} message
 */
export function announce(message) {
  fill(byId("announcer"), h("p", {}, message));
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function nodes(children) {
  return children.flat(2).flatMap((child) => {
    if (child instanceof Node) return [child];
    return child || child === 0 ? [new Text(String(child))] : [];
  });
}

/**
 * @param {Node} node
 * @param {number} index
 */
function keyOf(node, index) {
  const key = node instanceof HTMLElement ? node.dataset.key : undefined;
  return `${node.nodeName} ${key === undefined ? index : `#${key}`}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 * @returns {Node}
 */
function update(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (!fresh.data.startsWith(old.data)) old.data = fresh.data;
    else if (fresh.length > old.length) old.appendData(fresh.data.slice(old.length));
    return old;
  }
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) return old.isEqualNode(fresh) ? old : fresh;
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The content security policy forbids setting `style` as an attribute.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
  return old;
}
