// The page's elements, and numbers in words.

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const button = (id) => /** @type {HTMLButtonElement} */ (element(id));

/** @param {string} id */
export const list = (id) => /** @type {HTMLSelectElement} */ (element(id));

/** @type {(id: string, text: string) => void} */
export const say = (id, text) => {
  element(id).textContent = text;
};

/** A message over the picture. An empty one takes it away.
 * @type {(id: "error" | "notice", text: string) => void} */
export const announce = (id, text) => {
  say(id, text);
  element(id).hidden = !text;
};

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** @type {(count: number, noun: string) => string} */
export const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** What this tab remembers of this result through a reload.
 * @param {string} name */
export const remembered = (name) => ({
  get: () => sessionStorage.getItem(location.pathname + name),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(location.pathname + name, value),
});
