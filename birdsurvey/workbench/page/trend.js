// Comparing years: a trend from results and tables of past counts.

import { post } from "./api.js";
import { action, button, byId, fill, frameIn, input, make } from "./dom.js";
import { ask, wordsOf } from "./notices.js";
import { pick } from "./picker.js";
import { allSent } from "./saving.js";
import { KEY, ownResult } from "./state.js";

// Each result has its own, or another site's counts would join its trend and replace that site's.
const KEPT = `trend:${KEY}`;

/** @type {{inputs: string[], dates: Record<string, string>, out: string}} */
const wanted = JSON.parse(sessionStorage[KEPT] ?? '{"inputs": [], "dates": {}, "out": ""}');
const nameOf = (/** @type {string} */ path) => path.split("/").pop() ?? path;
let entered = false;

/** @param {string[]} inputs */
function setInputs(inputs) {
  wanted.inputs = [...new Set(inputs)];
  // Taking a count out and adding it again is how a wrong date is mended.
  for (const path of Object.keys(wanted.dates))
    if (!inputs.includes(path)) delete wanted.dates[path];
  sessionStorage[KEPT] = JSON.stringify(wanted);
  const rows = wanted.inputs.map((path) => {
    const remove = action("✕", () => setInputs(wanted.inputs.filter((at) => at !== path)), "icon");
    remove.ariaLabel = `Take out ${nameOf(path)}`;
    const date = make("span", { className: "small" }, wanted.dates[path]);
    return make(
      "div",
      {},
      make("span", { className: "name", title: path }, nameOf(path)),
      date,
      remove,
    );
  });
  fill("trend-inputs", ...rows);
  button("make-trend").disabled = !inputs.length;
}

/** @param {string} words @param {string} className */
function say(words, className) {
  Object.assign(byId("trend-words"), { textContent: words, className, hidden: false });
  frameIn("trend").hidden = byId("trend-made").hidden = true;
}

/** @param {{page: string, path: string, inputs: string[]}} made */
function show({ page, path, inputs }) {
  Object.assign(frameIn("trend"), { src: page, hidden: false });
  [byId("trend-words").hidden, byId("trend-made").hidden] = [true, false];
  for (const link of byId("trend-made").querySelectorAll("a")) link.href = page;
  fill("trend-path", path);
  setInputs(inputs);
}

async function makeTrend() {
  say("Working out the trend…", "waiting");
  await allSent();
  const made = await post("trend", { ...wanted, same_method: input("same-method").checked });
  if (!made.undated) {
    wanted.out = made.path;
    show(made);
    return;
  }
  say("Each count needs a date.", "");
  const given = await ask(
    `When was ${nameOf(made.undated)} surveyed?`,
    "Go on",
    "Its images carry no date.",
    [
      "Day or year",
      {
        name: "date",
        placeholder: "such as 2024-12-20, or 2024",
        required: true,
        pattern: "\\d{4}(-\\d\\d-\\d\\d)?",
      },
    ],
  );
  if (!given) return;
  wanted.dates[made.undated] = given.date;
  await makeTrend();
}

/** @param {string} id @param {() => Promise<unknown>} act */
function on(id, act) {
  byId(id).onclick = () => act().catch((error) => say(wordsOf(error), "error"));
}

/** @param {import("./picker.js").Wish} wish */
async function add(wish) {
  const chosen = await pick(wish);
  if (chosen) setInputs([...wanted.inputs, chosen.path]);
}

on("make-trend", makeTrend);
input("same-method").onchange = () => frameIn("trend").hidden || button("make-trend").click();
on("add-result", () =>
  add({
    title: "Add a result",
    hint: "A result is shown in green.",
    files: "nothing",
    takes: ["result"],
  }),
);
on("add-counts", () =>
  add({
    title: "Add a table of past counts",
    hint: "CSV or Excel.",
    files: "counts",
    takes: ["file"],
  }),
);
on("open-trend", async () => {
  const chosen = await pick({
    title: "Open a trend",
    hint: "A trend is shown in green.",
    files: "nothing",
    takes: ["trend"],
  });
  if (!chosen) return;
  wanted.out = ""; // A new trend must not replace it.
  show(await post("open-trend", { path: chosen.path }));
});

export function enterTrend() {
  const own = entered ? undefined : ownResult()?.path;
  entered = true;
  setInputs(own ? [...wanted.inputs, own] : wanted.inputs);
}
