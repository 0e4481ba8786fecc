// The page's words, and what it remembers.

import { byId } from "../dom.js";

/** A message over the picture. An empty one takes it away.
 * @type {(id: "error" | "notice", text: string) => void} */
export const announce = (id, text) => {
  Object.assign(byId(id), { textContent: text, hidden: !text });
};

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** What this tab remembers of this result through a reload.
 * @param {string} name */
export const remembered = (name) => ({
  get: () => sessionStorage.getItem(location.pathname + name),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(location.pathname + name, value),
});
