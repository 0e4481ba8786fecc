// Buttons and keys. A key goes to the plot, whichever list or field was used last.

import { button, byId } from "../dom.js";

/** @type {Record<string, string[]>} */
const KEYS = {
  accept: ["enter", " "],
  unsure: ["c"],
  undo: ["z"],
  clear: ["x"],
  hide: ["h"],
  back: ["b", "backspace"],
  "zoom-in": ["+", "="],
  "zoom-out": ["-"],
  fit: ["0"],
};
const ANSWERS = ["accept", "unsure", "finish"];

/**
 * @param {Record<string, () => void>} actions By the id of their button.
 * @param {(index: number) => void} onNumber
 */
export function listen(actions, onNumber) {
  for (const [id, action] of Object.entries(actions)) {
    // The second half of a double click would answer for a plot that nobody has seen.
    button(id).onclick = (event) => (event.detail > 1 && ANSWERS.includes(id)) || action();
  }
  addEventListener("click", ({ detail, target }) => {
    if (detail && target instanceof Element && target.closest("button")) byId("plot").focus();
  });
  addEventListener("change", () => byId("plot").focus());
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
    if (shortcut || isForControl(event.target, key)) return;
    const id = Object.keys(KEYS).find((name) => KEYS[name].includes(key));
    if (!id && !/^[1-9]$/.test(key)) return;
    event.preventDefault();
    const ofField = key === "enter" && event.target instanceof HTMLInputElement;
    byId("plot").focus();
    // A key that is held must not accept plots unseen.
    if (event.repeat || ofField) return;
    if (id) button(id).click();
    else onNumber(Number(key) - 1);
  });
}

/** A number being typed, or a button that was reached with Tab.
 * @type {(target: EventTarget | null, key: string) => boolean} */
function isForControl(target, key) {
  if (target instanceof HTMLInputElement) return /^([\d.,+-]|backspace)$/.test(key);
  return target instanceof HTMLButtonElement && KEYS.accept.includes(key);
}
