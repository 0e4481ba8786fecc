// Making and finding elements. Text is always set as text.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}.`);
  return found;
}

/** @param {string} id */
export const button = (id) => /** @type {HTMLButtonElement} */ (byId(id));
/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @param {string} id */
export const select = (id) => /** @type {HTMLSelectElement} */ (byId(id));
/** @param {string} id */
export const frameIn = (id) => /** @type {HTMLIFrameElement} */ (byId(id).querySelector("iframe"));

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  fill(made, ...children);
  return made;
}

/** @param {Element | string} target @param {Child[]} children */
export function fill(target, ...children) {
  const kept = /** @type {(Node | string)[]} */ (children.filter(Boolean));
  (typeof target === "string" ? byId(target) : target).replaceChildren(...kept);
}

/** @param {Child[]} children */
export const small = (...children) => make("p", { className: "small" }, ...children);

/** @param {string} text @param {() => unknown} onclick */
export const action = (text, onclick, className = "") =>
  make("button", { type: "button", onclick, className }, text);

/** @param {string} colour */
export function swatch(colour) {
  const made = make("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/** The box that says what to do next. The first link leads.
 * @param {string} id @param {string} words @param {[string, string][]} links */
export function advise(id, words, ...links) {
  if (byId(id).dataset.words === words) return;
  byId(id).dataset.words = words;
  const buttons = links.map(([step, text], index) =>
    make("a", { href: `#${step}`, className: index ? "button" : "button main" }, text),
  );
  fill(id, make("h2", {}, "Next"), words, make("div", { className: "row" }, ...buttons));
}

/** Whether a key is meant for a field or a dialog, and so is no shortcut.
 * @param {KeyboardEvent} event */
export function isTyping(event) {
  const target = /** @type {Element} */ (event.target);
  const inField = target.matches("input:not([type=range], [type=checkbox]), select, textarea");
  return inField || Boolean(document.querySelector("dialog[open]"));
}
