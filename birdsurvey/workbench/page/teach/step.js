// Teach: answering questions, and learning from all that was marked.

import { get, post } from "../api.js";
import { advise, button, byId, fill, isTyping, make, small } from "../dom.js";
import { complain, isRunning, showProgress, wordsOf } from "../notices.js";
import { allSent } from "../saving.js";
import { ownResult, refresh, state } from "../state.js";
import { draft } from "../status.js";
import { totals } from "../totals.js";
import { many, number, signed } from "../words.js";
import { askClass, showClasses } from "./classes.js";
import { actionOf, answered, questions, showQuestions } from "./questions.js";

const ENOUGH_ANSWERS = 10;

/** @type {{words: string, answers: number, before: number, after: number} | null} */
let last = null;
/** @type {Promise<unknown>} */
let working = Promise.resolve();

const isBusy = () => byId("teach").ariaBusy === "true";

/** One piece of work after another, with the page held still. @param {string} words @param {() => Promise<unknown>} work */
function busy(words, work) {
  byId("teach").ariaBusy = "true";
  const mine = working.then(async () => {
    Object.assign(byId("teach-words"), { textContent: words, className: "waiting" });
    showButtons();
    try {
      await work();
      Object.assign(byId("teach-words"), {
        textContent: questions.value.length ? "" : "There is nothing left to ask.",
        className: "",
      });
    } catch (error) {
      Object.assign(byId("teach-words"), { textContent: wordsOf(error), className: "error" });
    }
    if (working === mine) byId("teach").ariaBusy = "false";
    showButtons();
  });
  working = mine;
  return mine;
}

async function loadQuestions() {
  const found = await get("questions");
  // The counted ones come first, so that each has the same key as in Correct.
  const classes = /** @type {import("./classes.js").Class[]} */ (found.classes)
    .filter((each) => each.name !== "unsure")
    .toSorted((one, other) => Number(one.left_out) - Number(other.left_out));
  showQuestions(answered().length ? questions.value : found.questions, classes);
  showClasses(found.classes, changeClass);
  byId("take-back").hidden = !found.answers;
  byId("save-model").hidden = !found.hasModel;
  if (found.learnt)
    Object.assign(byId("learnt"), { textContent: found.learnt, className: "small" });
}

/** @param {string} route @param {object} body @param {string} words what the totals are before and after */
async function change(route, body, words) {
  last = {
    words,
    answers: route === "answers" ? answered().length : 0,
    ...(await post(route, body)),
  };
  showTotal();
  await refresh();
}

async function sendAnswers() {
  const answers = answered();
  if (!answers.length) return;
  await change("answers", { answers }, `your last ${many(answers.length, "answer")}`);
  showQuestions([], []);
}

/** @param {string} words @param {() => Promise<unknown>} work */
const thenAsk = (words, work) =>
  busy(words, async () => {
    await work();
    await loadQuestions();
  });

/** @param {import("./classes.js").Class} [old] */
async function changeClass(old) {
  const given = await askClass(old);
  if (given) thenAsk("Saving the class…", () => change("class", given, "that class was set"));
}

function showTotal() {
  const now = totals.value;
  if (!now) return;
  const [after, noun] = [last?.after ?? now.count, now.sightings ? "sightings" : now.target];
  const before = last && make("span", { className: "before" }, `${number(last.before)} → `);
  fill(
    "teach-total",
    make("h2", {}, "Dots"),
    make(
      "p",
      { className: "total" },
      before,
      make("span", {}, number(after)),
      " ",
      make("small", {}, noun),
    ),
    last &&
      small(
        `Before and after ${last.words}: ${last.after === last.before ? "no change" : signed(last.after - last.before)}.`,
      ),
  );
  const steady =
    last &&
    last.answers >= ENOUGH_ANSWERS &&
    Math.abs(last.after - last.before) <= 0.01 * last.before;
  const words = steady
    ? "The total has nearly stopped moving, so you can go on."
    : "Answer until the total stops moving, and then check a sample.";
  advise("teach-next", words, ["check", "Check a sample"]);
}

function showButtons() {
  const [count, all] = [answered().length, questions.value.length];
  fill("use-answers-words", count ? `Use ${many(count, "answer")}` : "Use the answers");
  button("use-answers").disabled = !count || isBusy();
  button("use-answers").classList.toggle("main", count > 0 && count === all);
  for (const id of ["learn", "take-back", "add-class"]) button(id).disabled = isBusy();
  draft.set(count ? `${many(count, "answer")} not yet used` : null);
}

export function enterTeach() {
  last = null;
  showTotal();
  if (!isRunning(ownResult()?.task) || ownResult()?.task?.kind !== "learn") {
    return thenAsk("Choosing the questions…", allSent);
  }
}

export const leaveTeach = () => answered().length && busy("Using your answers…", sendAnswers);

button("use-answers").onclick = () => thenAsk("Using your answers…", sendAnswers);
button("add-class").onclick = () => changeClass();
button("take-back").onclick = () =>
  thenAsk("Taking them back…", () => change("take-back", {}, "taking answers back"));
button("learn").onclick = () =>
  thenAsk("Learning…", async () => {
    await sendAnswers();
    fill("learnt");
    await change("learn", {}, "learning").catch((error) => {
      const textContent = wordsOf(error).replace(`${ownResult()?.path}: `, "Not yet: ");
      Object.assign(byId("learnt"), { textContent, className: "small error" });
    });
  });

addEventListener("keydown", (event) => {
  if (byId("teach").hidden || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey)
    return;
  const onPage = !(/** @type {Element} */ (event.target).matches("a, button"));
  const act =
    event.key === "Enter" && onPage
      ? () => button("use-answers").click()
      : actionOf(event.key.toLowerCase());
  if (!act) return;
  event.preventDefault();
  if (!event.repeat) act();
});
byId("teach").addEventListener(
  "click",
  (event) => event.detail && /** @type {HTMLElement} */ (event.target).closest("button")?.blur(),
);

questions.watch(showButtons);
totals.watch(showTotal);
state.watch((now, before) => {
  const [task, was] = [now, before].map((each) =>
    ownResult(each)?.task?.kind === "learn" ? ownResult(each)?.task : null,
  );
  showProgress("learn-progress", task, () => post("stop-learning").then(refresh, complain));
  byId("learn").hidden = isRunning(task);
  // It was started before a reload, or in another tab.
  if (isRunning(was) && !isRunning(task) && !isBusy() && !byId("teach").hidden) enterTeach();
});
