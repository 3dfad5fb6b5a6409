// Every element is made here, and strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
// Control and invisible characters could hide text or reverse it, so they are spelled out.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

export const $ = (selector, root = document) => root.querySelector(selector);
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

/** Gives `parent` these children. Elements are reused, so a refresh keeps focus, selection and clicks. */
export function show(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  patch(parent, nodesOf(children));
  if (key && document.activeElement.dataset.key !== key) {
    $(`[data-key="${CSS.escape(key)}"]`, parent)?.focus({ preventScroll: true });
  }
}

/** Calls `action` with the data-key of the element that was pressed inside `parent`. */
export function onPress(parent, action) {
  parent.addEventListener("click", (event) => {
    const pressed = event.target.closest("[data-key]");
    if (pressed) action(pressed.dataset.key);
  });
}

/** `moves` maps the names of keys to what they do. */
export function onKeys(element, moves) {
  element.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    moves[event.key](event);
  });
}

export function onWidthChange(element, action) {
  let width = 0;
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    // Drawing changes the height, which an observer may not do itself.
    requestAnimationFrame(action);
  }).observe(element);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...nodesOf(children));
  return element;
}

function nodesOf(children) {
  const spelled = (char) => `\\u{${char.codePointAt(0).toString(16)}}`;
  return children
    .flat(Infinity)
    .filter(Boolean)
    .map((child) => (child instanceof Node ? child : new Text(child.replace(UNPRINTABLE, spelled))));
}

function patch(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeName !== node.nodeName || node instanceof Text) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    }
  });
}
