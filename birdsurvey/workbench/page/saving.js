// Sending edits, in order. The browser keeps each until the server says that it is stored.

import { Failure, post } from "./api.js";
import { banner, complain, isRunning, toast } from "./notices.js";
import { KEY, lost, ownResult, refresh, state } from "./state.js";
import { takeTotals, totals, view } from "./totals.js";
import { Watched } from "./watched.js";
import { many, sentence } from "./words.js";

const PREFIX = `unsaved:${KEY}:`;

/** Those that the server has not yet stored, each under its name in the browser's storage. */
export const waiting = new Watched(/** @type {{name: string, edit: Edit}[]} */ ([]));
/** Why the first of those could not be stored. */
export const stuck = new Watched(/** @type {string | null} */ (null));
let sending = false;
let serial = 0;

/** @param {Edit} edit */
export function save(edit) {
  if (lost.value || stuck.value || !ownResult()) {
    toast("Nothing can be saved just now, so this was not done.", true);
    return;
  }
  if (isRunning(ownResult()?.task) && ownResult()?.task?.kind === "learn") {
    toast("The model is learning. Wait for it, or stop it in Teach.", true);
    return;
  }
  const name = `${PREFIX}${Date.now()}:${String(++serial).padStart(6, "0")}:${Math.random()}`;
  const whole = { view: view.value?.key, ...edit };
  // An undoing is about the moment, so it is not kept for another.
  if (!["undo", "redo"].includes(edit.route)) localStorage.setItem(name, JSON.stringify(whole));
  waiting.set([...waiting.value, { name, edit: whole }]);
  sendAll();
}

/** Ends once nothing is waiting. */
export const allSent = () =>
  new Promise((resolve) => {
    if (!waiting.value.length) resolve(null);
    else waiting.watch((left) => left.length || resolve(null));
  });

async function sendAll() {
  if (sending) return;
  sending = true;
  while (waiting.value.length) {
    const [{ name, edit }] = waiting.value;
    try {
      const fresh = await post(edit.route, { ...edit, revision: totals.value?.revision });
      takeTotals(fresh);
      if (!edit.at) toast(fresh.done ? sentence(fresh.done) : "That changed nothing.");
    } catch (error) {
      if (error instanceof Failure && !error.isRefusal) {
        stuck.set(error.message);
        break;
      }
      complain(error);
    }
    localStorage.removeItem(name);
    if (stuck.value) stuck.set(null);
    waiting.set(waiting.value.slice(1));
  }
  sending = false;
  if (!stuck.value) refresh();
}

/** Edits that an earlier page could not get stored. The server passes over any that it has. */
export function offerUnsaved() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
  if (!names.length) return;
  const kept = names.sort().map((name) => ({ name, edit: JSON.parse(localStorage[name]) }));
  const end = (/** @type {boolean} */ wanted) => () => {
    banner("unsaved", null);
    if (wanted) waiting.set([...waiting.value, ...kept]);
    else for (const name of names) localStorage.removeItem(name);
    sendAll();
  };
  const words = `This browser kept ${many(kept.length, "change")} that may not have been saved.`;
  banner("unsaved", words, ["Save now", end(true)], ["Discard", end(false)]);
}

state.watch(() => stuck.value && ownResult() && sendAll());
addEventListener("beforeunload", (event) => {
  if (waiting.value.length && !stuck.value) event.preventDefault();
});
