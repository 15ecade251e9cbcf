// dom.js - makes elements, and brings those on the page up to date.
//
// Strings only ever become text nodes and attribute values, so nothing that a node or an event says
// can be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Child | (Child | Child[])[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Content[]} content */
function nodesOf(content) {
  return content
    .flat(2)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(String(child))));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function is a handler, such as `onclick`.
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {Node} node */
function keyOf(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A button stays busy until its work ends, and what is unfolded stays so, however often it is drawn.
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && name !== "aria-busy" && name !== "open")
      old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLButtonElement && fresh instanceof HTMLButtonElement)
    old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}

/**
 * Gives `parent` this content, but keeps the elements that it has, and so the focus, the selection
 * and what is scrolled. One with a `data-key` is only ever updated from one with the same key: a
 * button never turns into another under the pointer.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const reusable = Map.groupBy(parent.childNodes, keyOf);
  const wanted = nodesOf(content).map((fresh) => {
    const old = reusable.get(keyOf(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const unused of [...reusable.values()].flat()) unused.remove();

  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
