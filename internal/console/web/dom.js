// Pages are built from elements and text nodes alone, so no string is ever read as markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

const handlers = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown', 'onpointermove', 'onpointerleave'];

/**
 * Makes an element from a tag with classes, such as "p.muted". The attribute "key" tells it from its siblings when it is redrawn.
 * @param {string} name @param {Attributes} [attributes] @param {...Child} children
 */
export function h(name, attributes = {}, ...children) {
  const [tag = '', ...classes] = name.split('.');
  return fill(document.createElement(tag), classes, attributes, children);
}

/** Is h for SVG. @param {string} name @param {Attributes} [attributes] @param {...Child} children */
export function svg(name, attributes = {}, ...children) {
  const [tag = '', ...classes] = name.split('.');
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, attributes, children);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {string[]} classes @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, classes, attributes, children) {
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodesOf(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === 'function' || name === 'value') Reflect.set(element, name, value);
    else if (name === 'style') element.style.cssText = String(value); // the policy forbids the attribute
    else element.setAttribute(name === 'key' ? 'data-key' : name, value === true ? '' : String(value));
  }
  return element;
}

/** @param {Child[]} children */
function nodesOf(children) {
  return children.flat(4).flatMap((child) => {
    if (child === false || child === null || child === undefined || child === '') return [];
    return child instanceof Node ? child : document.createTextNode(String(child));
  });
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key') ?? node.classList[0] ?? ''}` : node.nodeName;
}

/**
 * Gives an element new children, but keeps the nodes that match, and with them focus, selection and scrolling.
 * @param {Element} parent @param {...Child} children
 */
export function draw(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodesOf(children).map((fresh) => {
    const kept = spare.get(identity(fresh))?.pop();
    if (kept) update(kept, fresh);
    return kept ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} kept @param {Node} fresh */
function update(kept, fresh) {
  if (!(kept instanceof HTMLElement || kept instanceof SVGElement) || !(fresh instanceof Element)) {
    if (kept.nodeValue !== fresh.nodeValue) kept.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...kept.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === kept.getAttribute(name)) continue; // the user decides what is unfolded
    if (name === 'data-unfold' && value !== null) kept.setAttribute('open', ''); // unless there is a new cause
    if (name === 'style') kept.style.cssText = value ?? '';
    else if (value !== null) kept.setAttribute(name, value);
    else kept.removeAttribute(name);
  }
  const value = Reflect.get(fresh, 'value');
  draw(kept, [...fresh.childNodes]);
  for (const name of handlers) Reflect.set(kept, name, Reflect.get(fresh, name));
  if (kept.matches('input, textarea, select') && Reflect.get(kept, 'value') !== value) Reflect.set(kept, 'value', value);
}

/** Returns what the field of an event holds. @param {Event} event */
export function valueOf(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/** Returns an element that the page is known to have. @param {string} selector */
export function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
