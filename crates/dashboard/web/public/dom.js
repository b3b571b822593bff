// Builds elements, and brings the page in line with them. Text is only ever added as text nodes.

const SVG = "http://www.w3.org/2000/svg";

/**
 * What an element was given that is no attribute: its handlers, and a field's value.
 * @type {WeakMap<Element, Attributes>}
 */
const properties = new WeakMap();

/**
 * @param {string} name a tag, with any classes after dots
 * @param {Attributes} attributes `data-key` names an element across versions of the page
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = ["svg", "path"].includes(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  /** @type {Attributes} */
  const own = {};
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function" || key === "value" || key === "checked") own[key] = value;
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : String(value));
  }
  if (classes.length > 0) element.classList.add(...classes);
  append(element, children);
  properties.set(element, own);
  return Object.assign(element, own);
}

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) for (const own of child) append(parent, own);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * Makes `live` equal to `wanted`. What has not changed stays, with its focus, selection and scroll position.
 * @param {Node} live
 * @param {Node} wanted
 */
export function update(live, wanted) {
  if (!(live instanceof Element && wanted instanceof Element)) {
    if (live.nodeValue !== wanted.nodeValue) live.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...live.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // Whether a section is open is the viewer's choice.
    if (name === "open" || value === live.getAttribute(name)) continue;
    if (value === null) live.removeAttribute(name);
    else live.setAttribute(name, value);
  }
  updateChildren(live, [...wanted.childNodes]);
  const own = properties.get(wanted) ?? {};
  for (const key of Object.keys(properties.get(live) ?? {})) if (!(key in own)) Reflect.set(live, key, null);
  for (const [key, value] of Object.entries(own)) if (Reflect.get(live, key) !== value) Reflect.set(live, key, value);
  properties.set(live, own);
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function updateChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(identity(node));
    if (alike) alike.push(node);
    else spare.set(identity(node), [node]);
  }
  const matches = wanted.map((node) => spare.get(identity(node))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  wanted.forEach((node, place) => {
    const match = matches[place];
    if (match && match === next) next = match.nextSibling;
    else parent.insertBefore(match ?? node, next);
    if (match) update(match, node);
  });
}

/** Asks for the page to be drawn again. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/**
 * The text of the field that an event came from.
 * @param {Event} event
 */
export const typed = (event) => /** @type {HTMLInputElement} */ (event.target).value;
