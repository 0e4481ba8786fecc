// What the server is doing, asked each second. It is how one tab learns of another's edits.

import { call, Failure, oneAtATime, post } from "./api.js";
import { Watched } from "./watched.js";

const PATIENCE_MS = 8000;
const HIDDEN_SECONDS = 30;

/** Names the result that this tab shows, or is "start". */
export const KEY = location.pathname.split("/")[2];

export const state = new Watched(/** @type {State | null} */ (null));
/** Why the server cannot be reached. */
export const lost = new Watched(/** @type {Failure | null} */ (null));

/** This tab's result, while the server has it open. */
export const ownResult = (now = state.value) => (now?.result?.key === KEY ? now.result : null);

export const refresh = oneAtATime(async () => {
  let now;
  try {
    now = await (await call("state", { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
  } catch (error) {
    lost.set(error instanceof Failure ? error : new Failure(String(error), 0));
    return;
  }
  if (lost.value) lost.set(null);
  state.set(now);
});

/** @param {string} path */
export async function openResult(path) {
  const { key } = await post("open", { path });
  location.assign(`../${key}/#look`);
  await refresh();
}

/** Returns a function that ends the asking. */
export function keepAsking() {
  let ticks = 0;
  const timer = setInterval(() => {
    if (!document.hidden || ++ticks % HIDDEN_SECONDS === 0) refresh();
  }, 1000);
  document.onvisibilitychange = refresh;
  return () => {
    clearInterval(timer);
    document.onvisibilitychange = null;
  };
}
