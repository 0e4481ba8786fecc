// The review's page: the queue of plots, the person's edits, and the total so far.

import { View } from "./view.js";

// A quick save is waited for. A slow one, to S3, ends while the next plot is being checked.
const SAVE_WAIT_MS = 40;

const element = (id) => document.getElementById(id);
const say = (id, text) => (element(id).textContent = text);
const number = (value) => Math.round(value).toLocaleString("en");
const percent = (share) => `${share > 0 ? "+" : ""}${Math.round(100 * share)}%`;
const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const view = new View(element("plot"), toggle);
let survey; // what the server says of the result
let plots = []; // those answered lately, then those to come
let position = 0;
let saving = null;
let busy = true;

async function call(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body), keepalive: true };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Run birdsurvey review again to go on.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function asked() {
  const focus = Number(element("focus").value);
  const precision = Math.min(Math.max(element("precision").value || 10, 0.1), 100) / 100;
  return { focus, precision };
}

function complain(error) {
  say("error", error?.message ?? "");
  element("error").hidden = !error;
}

/** Fetches and decodes a plot's picture, once. */
function load(plot) {
  const address = `pictures/${plot.plot}.jpg`;
  plot.loading ??= fetch(address).then(async (response) => {
    if (!response.ok) throw new Error(await response.text());
    plot.picture = await createImageBitmap(await response.blob());
  });
  plot.loading.catch(() => (plot.loading = null));
  return plot.loading;
}

function enqueue(coming) {
  const held = new Set(plots.map((plot) => plot.plot));
  plots.push(...coming.filter((plot) => !held.has(plot.plot)));
  plots.slice(position).forEach(load);
}

async function open() {
  busy = true;
  await saving;
  survey = await call(`queue?${new URLSearchParams(asked())}`);
  say("title", survey.title);
  say("caveat", survey.caveat);
  if (survey.choices.length > 1 && element("choose").hidden) {
    survey.choices.forEach((label, index) => element("focus").add(new Option(label, index)));
    element("choose").hidden = false;
  }
  plots = survey.behind;
  position = plots.length;
  enqueue(survey.ahead);
  await show(position);
  await showProgress();
}

async function show(index) {
  busy = true;
  position = index;
  const plot = plots[index];
  const old = plots[index - 30];
  if (old) old.picture = old.loading = null;
  try {
    if (plot) await load(plot);
    view.dotsHidden = false;
    view.show(plot);
  } catch (error) {
    view.show(null);
    complain(new Error(`${error.message} Load the page again to try once more.`));
  }
  busy = false;
  describe();
}

function describe() {
  const plot = view.plot;
  let task = position < plots.length ? "" : "Every plot has been checked.";
  if (plot) {
    task = plot.dots_shown
      ? `Correct the dots: one on each of the ${survey.target} inside the line.`
      : `No dots from the model here. Mark all the ${survey.target} inside the line yourself.`;
  }
  say("task", plot?.unsure ? `You could not tell here. Press C to leave it so. ${task}` : task);
  say("image", plot?.image ?? "");
  say("accept-text", plot ? `Accept ${plot.marks.length}` : "Accept");
  document.querySelector("header").classList.toggle("blind", Boolean(plot && !plot.dots_shown));
  for (const id of ["accept", "unsure", "clear", "hide"]) element(id).disabled = !plot;
  element("undo").disabled = !plot?.history?.length;
  element("back").disabled = position === 0;
  element("hide").ariaPressed = view.dotsHidden;
  element("plot").dataset.plot = plot?.plot ?? "";
  view.draw();
}

function edit(marks) {
  (view.plot.history ??= []).push(view.plot.marks);
  view.plot.marks = marks;
  view.dotsHidden = false;
  describe();
}

function toggle(point) {
  if (busy) return;
  const hit = view.markAt(point);
  if (hit >= 0 && view.dotsHidden) hide(); // never remove a dot that cannot be seen
  else if (hit >= 0) edit(view.plot.marks.toSpliced(hit, 1));
  else if (view.isInside(point)) edit([...view.plot.marks, point]);
}

function undo() {
  view.plot.marks = view.plot.history.pop();
  describe();
}

function hide() {
  view.dotsHidden = !view.dotsHidden;
  describe();
}

async function answer(marks) {
  const [plot, index] = [view.plot, position];
  busy = true;
  if ((await saving) === false) return;
  say("saved", "Saving…");
  const stored = (saving = save(plot, marks));
  const waited = new Promise((resolve) => setTimeout(resolve, SAVE_WAIT_MS));
  if ((await Promise.race([stored, plots[index + 1] ? waited : stored])) !== false) {
    await show(index + 1);
  }
  if (!(await stored)) await show(index); // its marks are kept, to be sent again
  if (saving === stored) saving = null;
  await showProgress();
}

async function save(plot, marks) {
  try {
    enqueue(await call("answer", { ...asked(), plot: plot.plot, marks }));
    plot.unsure = marks === null;
    complain(null);
    say("saved", "All answers are saved.");
    return true;
  } catch (error) {
    complain(new Error(`This plot was not saved. ${error.message}`));
    say("saved", "Not saved.");
    return false;
  }
}

let latest = 0;
async function showProgress() {
  const turn = ++latest;
  const progress = await call(`progress?${new URLSearchParams(asked())}`).catch(() => null);
  if (!progress || turn !== latest) return;
  const { estimate, checked, more } = progress;
  const sightings = survey.total_kind === "sightings" && !asked().focus;
  say("what", sightings ? "Sightings in all groups, not a population" : "Checked total");
  say("estimate", estimate ? number(estimate.estimate) : "…");
  say("interval", `It shows after ${many(Math.min(survey.least_plots, progress.plots), "plot")}.`);
  if (estimate) {
    const share = (estimate.high - estimate.low) / 2 / Math.max(estimate.estimate, 1);
    const range = `${number(estimate.low)} to ${number(estimate.high)}`;
    say("interval", `95% interval: ${range} (±${(100 * share).toFixed(1)}%)`);
  }
  if (more === null) say("more", "Too many plots were “cannot tell” to reach this precision.");
  else if (more === 0) say("more", "Reached. You can finish.");
  else say("more", `${estimate ? "About" : "At least"} ${many(more, "more plot")} to go.`);
  element("bar").value = more === 0 ? 1 : checked / (checked + (more ?? progress.plots - checked));
  const model = `The model alone counts ${number(progress.model_count)}.`;
  say("checked", `${number(checked)} of ${many(progress.plots, "plot")} checked. ${model}`);
  const sway = estimate?.sway?.map(percent);
  say("sway", sway ? `Effect of the dots on your counts: ${sway[0]} (${sway[1]} to ${sway[2]}).` : "");
}

async function finish() {
  busy = true;
  if ((await saving) === false) return;
  await showProgress();
  await call("finish", {});
  view.show(null);
  for (const control of document.querySelectorAll("button, input, select")) control.disabled = true;
  say("task", "Finished. The totals are in the result's report.html. You can close this tab.");
}

const actions = {
  accept: [() => answer(view.plot.marks), "enter", " "],
  unsure: [() => answer(null), "c"],
  undo: [undo, "z"],
  clear: [() => edit([]), "x"],
  hide: [hide, "h"],
  back: [() => show(position - 1), "b", "backspace"],
  "zoom-in": [() => view.zoom(1.5), "+", "="],
  "zoom-out": [() => view.zoom(1 / 1.5), "-"],
  fit: [() => view.fit(), "0"],
  finish: [finish],
};

for (const [id, [action]] of Object.entries(actions)) {
  element(id).onclick = async () => {
    element(id).blur(); // or Enter would press this button again
    if (busy) return;
    try {
      await action();
    } catch (error) {
      busy = false;
      complain(error);
    }
  };
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  if (shortcut || event.target.matches("input, select, button")) return;
  const id = Object.keys(actions).find((name) => actions[name].includes(key));
  if (!id) return;
  event.preventDefault();
  if (!event.repeat) element(id).click(); // a key that is held must not accept plots unseen
});

addEventListener("beforeunload", (event) => saving && event.preventDefault());

element("precision").onchange = (event) => {
  event.target.blur();
  showProgress();
};
element("focus").onchange = (event) => {
  event.target.blur();
  open().catch(complain);
};
open().catch(complain);
