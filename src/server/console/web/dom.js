// Makes elements. A string only ever becomes a text node, so no name or value can turn into markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | EventListener>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function dressed(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice("on".length), value);
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  return Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : [];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return dressed(document.createElement(tag), all, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return dressed(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Fills it anew, but keeps each node that has not changed, and with it the focus, a selection and an open fold.
 * @param {Element} parent @param {Child[]} children
 */
export function refill(parent, ...children) {
  mend(parent, h("div", {}, children));
}

/** @param {Element} old @param {Element} wanted */
function mend(old, wanted) {
  const wantedNodes = [...wanted.childNodes];
  [...old.childNodes].slice(wantedNodes.length).forEach((node) => node.remove());
  wantedNodes.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) {
      old.append(node);
    } else if (present instanceof Element && node instanceof Element && isSameFrame(present, node)) {
      mend(present, node);
    } else if (!present.isEqualNode(node)) {
      present.replaceWith(node);
    }
  });
}

/** A button goes with its words, since it holds a listener. @param {Element} old @param {Element} wanted */
function isSameFrame(old, wanted) {
  const frame = (/** @type {Element} */ element) =>
    [element.tagName, ...[...element.attributes].filter(({ name }) => name !== "open").map((it) => it.name + it.value)];
  return old.tagName !== "BUTTON" && frame(old).join() === frame(wanted).join();
}
