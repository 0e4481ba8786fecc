// The steps, and going from one to another.

import { post } from "./api.js";
import { enterCorrect, leaveCorrect } from "./correct/step.js";
import { byId, fill, frameIn } from "./dom.js";
import { enterLook } from "./map/step.js";
import { complain } from "./notices.js";
import { enterReport } from "./report.js";
import { allSent, offerUnsaved } from "./saving.js";
import { enterStart } from "./start.js";
import { KEY, keepAsking, lost, ownResult, refresh, state } from "./state.js";
import "./status.js";
import { enterTeach, leaveTeach } from "./teach/step.js";
import { enterTrend } from "./trend.js";

/** @type {Record<string, {section: string, enter: () => unknown, leave?: () => unknown}>} */
const STEPS = {
  start: { section: "start", enter: enterStart },
  look: { section: "map-step", enter: enterLook },
  correct: { section: "map-step", enter: enterCorrect, leave: leaveCorrect },
  teach: { section: "teach", enter: enterTeach, leave: leaveTeach },
  check: { section: "check", enter: enterCheck },
  report: { section: "report", enter: enterReport },
  trend: { section: "trend", enter: enterTrend },
};
const WITHOUT_RESULT = ["start", "trend"];

let present = "";

async function enterCheck() {
  const frame = frameIn("check");
  await allSent();
  frame.onload = () => frame.focus();
  frame.src = "check/";
}

/** @param {string} id */
function showSection(id) {
  for (const section of document.querySelectorAll("body > section")) {
    section.toggleAttribute("hidden", section.id !== id);
  }
}

async function route() {
  const asked = location.hash.slice(1) || "look";
  const step =
    asked in STEPS && (KEY !== "start" || WITHOUT_RESULT.includes(asked)) ? asked : "start";
  const left = STEPS[present]?.leave?.();
  present = step;
  showSection(STEPS[step].section);
  for (const link of byId("steps").querySelectorAll("a")) {
    link.ariaCurrent =
      link.hash === `#${step === "trend" && KEY !== "start" ? "report" : step}` ? "step" : null;
    link.ariaDisabled = KEY === "start" && link.hash !== "#start" ? "true" : null;
    link.blur();
  }
  await left;
  if (present === step) await STEPS[step].enter();
}

/** @param {string} words */
function end(words) {
  stopAsking();
  fill("ended-words", words);
  showSection("ended");
  for (const id of ["top", "banners"]) byId(id).hidden = true;
}

byId("quit").onclick = async () => {
  try {
    await STEPS[present]?.leave?.();
    if (!lost.value) await allSent();
    await post("quit");
    const where = ownResult() ? `Everything is saved in ${ownResult()?.path}. ` : "";
    end(`${where}You can close this tab.`);
  } catch (error) {
    complain(error);
  }
};

state.watch((now, before) => {
  if (present !== "check" || !now || !before || now.reviewsFinished <= before.reviewsFinished)
    return;
  if (!now.forReview) location.hash = "report";
});

const stopAsking = keepAsking();
addEventListener("hashchange", () => route().catch(complain));
await refresh();
route().catch(complain);
if (ownResult()) offerUnsaved();
