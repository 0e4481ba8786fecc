// The grid of questions, and the answers that are not yet sent.

import { address } from "../api.js";
import { action, byId, fill, make, swatch } from "../dom.js";
import { KEY } from "../state.js";
import { Watched } from "../watched.js";

/** @typedef {{image: string, x: number, y: number, size_px: number, side_px: number, answer?: string}} Question */
/** @typedef {{key: string, answer: string, words: string, colour?: string}} Choice */

const KEPT = `questions:${KEY}`;
/** @type {Choice[]} */
const PLAIN = [
  { key: "y", answer: "bird", words: "Bird" },
  { key: "n", answer: "no", words: "Not a bird" },
  { key: "c", answer: "skip", words: "Cannot tell" },
];

/** The browser keeps a page of them that is partly answered. */
export const questions = new Watched(
  /** @type {Question[]} */ (JSON.parse(localStorage[KEPT] ?? "[]")),
);
export const answered = () => questions.value.filter((each) => each.answer);

let choices = PLAIN;
let at = 0;

/** @param {number} index */
export function goTo(index) {
  at = Math.min(Math.max(index, 0), questions.value.length - 1);
  for (const [own, card] of [...byId("questions").children].entries()) {
    const answer = questions.value[own].answer;
    card.className = `question ${answer ? (PLAIN.some((each) => each.answer === answer) ? answer : "bird") : "open"}`;
    card.ariaCurrent = own === at ? "true" : null;
    const words = choices.find((each) => each.answer === answer)?.words ?? answer;
    fill(
      /** @type {Element} */ (card.lastElementChild),
      words ?? (own === at ? "Is it a bird?" : "\u00a0"),
    );
  }
  byId("questions").children[at]?.scrollIntoView({ block: "nearest" });
}

/** @param {string | undefined} answer */
function setAnswer(answer) {
  if (byId("teach").ariaBusy === "true" || !questions.value[at]) return;
  questions.set(questions.value.with(at, { ...questions.value[at], answer }));
  const open = questions.value
    .map((each, index) => (each.answer ? -1 : index))
    .filter((index) => index >= 0);
  goTo(answer ? (open.find((index) => index > at) ?? open[0] ?? at) : at);
}

/** @param {Question[]} asked @param {{name: string, colour: string}[]} classes */
export function showQuestions(asked, classes) {
  const named = classes.map(({ name, colour }, index) => ({
    key: index < 9 ? `${index + 1}` : "",
    answer: name,
    words: name,
    colour,
  }));
  choices = [...PLAIN, ...named];
  fill(
    "choices",
    ...choices.map(({ key, answer, words, colour }) => {
      const made = action("", () => setAnswer(answer));
      fill(made, colour && swatch(colour), ` ${words} `, make("kbd", {}, key.toUpperCase()));
      made.onmousedown = (event) => event.preventDefault(); // or Enter would press it again
      return made;
    }),
  );
  const cards = asked.map(({ image, x, y, size_px, side_px }, index) => {
    const ring = make("i");
    ring.style.width = `${(160 * size_px) / side_px}%`;
    const src = address("question.jpg", { image, x, y, size_px, side_px });
    const picture = make("div", {}, make("img", { src, alt: `Question ${index + 1}` }), ring);
    return make("div", { onclick: () => goTo(index), title: image }, picture, make("span"));
  });
  fill("questions", ...cards);
  questions.set(asked);
  goTo(asked.findIndex((each) => !each.answer));
}

/** @param {string} key @returns {(() => void) | undefined} */
export function actionOf(key) {
  const choice = choices.find((each) => each.key === key);
  if (choice) return () => setAnswer(choice.answer);
  const across = getComputedStyle(byId("questions")).gridTemplateColumns.split(" ").length;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -across, arrowdown: across }[key];
  if (step) return () => goTo(at + step);
  if (key !== "backspace" && key !== "z") return;
  return () => {
    if (!questions.value[at]?.answer) goTo(at - 1);
    setAnswer(undefined);
  };
}

questions.watch((now) => {
  if (answered().length) localStorage[KEPT] = JSON.stringify(now);
  else localStorage.removeItem(KEPT);
});
