// The line that always says what is saved, and the banners for when something is not.

import { post } from "./api.js";
import { byId, fill } from "./dom.js";
import { banner, isRunning } from "./notices.js";
import { stuck, waiting } from "./saving.js";
import { KEY, lost, ownResult, refresh, state } from "./state.js";
import { trying } from "./totals.js";
import { Watched } from "./watched.js";
import { many } from "./words.js";

/** What the present step holds that is not yet saved, in a few words. */
export const draft = new Watched(/** @type {string | null} */ (null));

/** @returns {[string, string]} */
function status() {
  const [result, count] = [ownResult(), waiting.value.length];
  if (count && (stuck.value || lost.value)) return [`${many(count, "change")} not saved`, "bad"];
  if (lost.value) return ["birdsurvey has stopped", "bad"];
  if (isRunning(state.value?.counting)) return ["Counting…", "busy"];
  if (!result || location.hash === "#check") return ["", ""]; // The review speaks for itself.
  if (count) return ["Saving…", "busy"];
  if (draft.value) return [draft.value, "bad"];
  if (trying.value !== null) return ["This threshold is not saved", "bad"];
  if (result.trouble) return ["Saved, but not yet in the report", "bad"];
  return [result.settled ? "Everything is saved" : "Saved. The report will follow.", "good"];
}

function connection() {
  const count = waiting.value.length;
  const kept = count
    ? `This browser keeps your last ${many(count, "change")}, to be saved then.`
    : "All your changes were saved.";
  if (lost.value?.status === 404) return "birdsurvey was started again. Go on in its new tab.";
  if (lost.value && state.value?.forReview && location.hash === "#check") return null;
  if (lost.value) return `birdsurvey does not answer. Start it again to go on. ${kept}`;
  return (
    stuck.value && `Your last change is not saved yet, and is being tried again. ${stuck.value}`
  );
}

function show() {
  const [words, className] = status();
  Object.assign(byId("saved"), { textContent: words, className });
  banner("connection", connection());
  const result = ownResult();
  const closed = state.value && KEY !== "start" && !result && location.hash !== "#start";
  const toStart = () => location.assign("../start/#start");
  const moved = "This result was closed in another tab. Its changes are saved.";
  banner("closed", closed && !lost.value ? moved : null, ["Go to Start", toStart]);
  /** @type {[string, () => unknown][]} */
  const ways = [["Try again", () => post("settle").finally(refresh)]];
  if (result?.pending) ways.push(["Drop that change", () => post("drop-pending").then(refresh)]);
  const cause = result?.pending
    ? "The new outlines or threshold could not be counted."
    : "Your changes are saved, but the tables and the report could not be written.";
  banner("trouble", result?.trouble ? `${cause} ${result.trouble}` : null, ...ways);
  if (result && byId("result-name").title !== result.path) {
    fill("result-name", result.name);
    byId("result-name").title = result.path;
    document.title = `${result.name} · birdsurvey`;
  }
}

for (const each of [state, lost, waiting, stuck, trying, draft]) each.watch(show);
addEventListener("hashchange", show);
