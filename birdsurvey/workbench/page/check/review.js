// The review's page: going from plot to plot, changing their dots, and answering.

import { byId, fill, select } from "../dom.js";
/** @import { Plot } from "./plot.js" */
/** @import { Mark, Opening, Point } from "./types.js" */
import { Classes } from "./classes.js";
import { listen } from "./controls.js";
import { describe, listChecked } from "./describe.js";
import { announce, messageOf, remembered } from "./page.js";
import { idOf } from "./plot.js";
import { Plots } from "./plots.js";
import { showProgress, takePrecision } from "./progress.js";
import { Saver } from "./saver.js";
import { call } from "./server.js";
import { View } from "./view.js";

// A quick save is waited for. A slow one, to S3, ends while the next plot is being checked.
const SAVE_WAIT_MS = 40;
const NEAR_PX = 20;

const classes = new Classes();
const saver = new Saver();
const chosen = remembered("focus");
const canvas = /** @type {HTMLCanvasElement} */ (byId("plot"));
const view = new View(canvas, click, (mark) => classes.colourOf(mark));
let plots = new Plots();
/** @type {Opening} */
let survey;
let focus = 0;
/** While the page is between plots, it takes no other action. */
let busy = false;
/** Whether the last answer was stored. */
let stored = Promise.resolve(true);
let warnedOfDrafts = false;

/** Do something that may lead to another plot. If the last answer fails, that comes first.
 * @param {() => Promise<unknown>} action */
async function move(action) {
  if (busy) return;
  busy = true;
  try {
    if (await stored) await action();
  } catch (error) {
    announce("error", messageOf(error));
  }
  busy = false;
  select("focus").value = `${focus}`;
  if (survey) redraw();
}

/** @param {number} wanted */
async function open(wanted) {
  survey = await call(`queue?focus=${wanted}`);
  const before = survey.choices.indexOf(chosen.get() ?? "");
  if (!saver.round && before > 0) survey = await call(`queue?focus=${before}`);
  focus = saver.round ? wanted : Math.max(before, 0);
  chosen.set(survey.choices[focus]);
  fill("caveat", survey.caveat);
  select("focus").replaceChildren(...survey.choices.map((label, at) => new Option(label, `${at}`)));
  byId("choose").hidden = survey.choices.length < 2;
  classes.show(survey.classes);
  [saver.round, saver.drafted] = [survey.round, new Set(survey.drafted.map(idOf))];
  saver.describe();
  plots = new Plots();
  plots.follow(survey);
  listChecked(plots);
  updateProgress();
  const unfinished = plots.checked.findIndex((address) => saver.drafted.has(idOf(address)));
  await show(await plots.at(unfinished));
}

/** @param {Plot | null} plot */
async function show(plot) {
  await plot?.load();
  view.show(plot);
  redraw();
}

function redraw() {
  if (byId("plot").hidden) return;
  describe(view.plot, plots, survey.target, classes.count(view.plot?.marks ?? []));
  byId("hide").ariaPressed = String(view.dotsHidden);
  view.draw();
}

const updateProgress = () => showProgress(focus, survey.total_kind === "sightings");

/** @param {(plot: Plot) => void} change */
function edit(change) {
  if (busy || !view.plot) return;
  change(view.plot);
  view.dotsHidden = warnedOfDrafts = false;
  announce("notice", "");
  redraw();
  saver.keep(view.plot).then(
    () => announce("error", ""),
    (error) => announce("error", `These dots are not saved. ${messageOf(error)}`),
  );
}

/** @type {(point: Point, removing: boolean) => void} */
function click(point, removing) {
  const hit = view.markAt(point, removing ? NEAR_PX : undefined);
  const mark = view.plot?.marks[hit];
  // Never change a dot that cannot be seen.
  if (mark && view.dotsHidden) hide();
  else if (mark && !removing && classes.chosen && classes.chosen !== mark[2]) rename(hit);
  else if (mark) edit((plot) => plot.change(plot.marks.toSpliced(hit, 1)));
  else if (!removing && view.isInside(point)) {
    edit((plot) => plot.change([...plot.marks, classes.markAt(point)]));
  }
}

/** @param {number} index */
function rename(index) {
  edit((plot) => plot.change(plot.marks.with(index, classes.markAt(plot.marks[index]))));
}

function hide() {
  view.dotsHidden = !view.dotsHidden;
  redraw();
}

/** Store an answer. Where that fails, or another tab came first, show what the person must see.
 * @type {(plot: Plot, marks: Mark[] | null) => Promise<boolean>} */
async function store(plot, marks) {
  const draft = plot.draft;
  try {
    const { card, conflict, ...queue } = await saver.answer(plot, marks, focus);
    plots.follow(queue);
    if (idOf(card) === plot.id) plot.replace(card, conflict ? draft : null);
    listChecked(plots);
    announce("error", "");
    announce("notice", "");
    updateProgress();
    if (conflict) {
      const kept = `${card.answer?.observer} has answered that plot in another tab, and that answer stands.`;
      const theirs = plots.hold(card);
      theirs.replace(card, draft);
      await show(draft ? theirs : (plots.ahead[0] ?? null));
      announce(
        "notice",
        `${kept} ${draft ? "Here it is. Undo brings back your dots." : "This tab has caught up."}`,
      );
    }
    redraw();
    return !conflict;
  } catch (error) {
    await show(plot);
    announce("error", `This plot was not saved. ${messageOf(error)}`);
    return false;
  }
}

/** @param {boolean} readable */
async function answer(readable) {
  const plot = view.plot;
  if (!plot) return;
  const marks = readable ? plot.marks : null;
  if (plot.card.answer) {
    if ((readable && !plot.draft) || (await store(plot, marks))) await go(plots.position(plot) + 1);
    return;
  }
  const next = plots.ahead[plots.ahead.indexOf(plot) + 1];
  const saving = store(plot, marks);
  stored = saving.finally(() => {
    stored = Promise.resolve(true);
  });
  const slow = new Promise((resolve) => setTimeout(resolve, SAVE_WAIT_MS, "slow"));
  const late = next?.load().then(
    () => slow,
    () => saving,
  );
  const outcome = await Promise.race([saving, late ?? saving]);
  if (outcome) await show(outcome === "slow" ? next : (plots.ahead[0] ?? null));
}

/** @param {number} position */
async function go(position) {
  announce("notice", "");
  await show(await plots.at(position));
}

/** Changes to an earlier plot are its new answer. Those to a new plot wait to be accepted. */
async function leave() {
  const plot = view.plot;
  if (plot?.card.answer && plot.draft && !(await store(plot, plot.draft))) return false;
  await saver.settle();
  return true;
}

async function finish() {
  if (!(await leave())) return;
  if (saver.drafted.size && !warnedOfDrafts) {
    warnedOfDrafts = true;
    const text = "You changed dots in a plot that you have not accepted, so they are in no total.";
    return announce("notice", `${text} Accept it, or press Finish again to keep them for later.`);
  }
  await updateProgress();
  const { message } = await call("finish", { focus }).catch((error) => {
    throw new Error(`Your answers are saved, but the report was not written. ${messageOf(error)}`);
  });
  announce("error", "");
  announce("notice", "");
  view.show(null);
  byId("plot").hidden = true;
  for (const control of document.querySelectorAll("button, input, select")) {
    control.setAttribute("disabled", "");
  }
  fill("task", message);
  byId("how").hidden = true;
}

listen(
  {
    accept: () => move(() => answer(true)),
    unsure: () =>
      view.plot?.unsure ? edit((plot) => plot.change(plot.marks)) : move(() => answer(false)),
    undo: () => edit((plot) => plot.undo()),
    clear: () => edit((plot) => plot.change([])),
    hide,
    back: () => move(async () => (await leave()) && go(plots.position(view.plot) - 1)),
    "zoom-in": () => view.zoom(1.5),
    "zoom-out": () => view.zoom(1 / 1.5),
    fit: () => view.fit(),
    finish: () => move(finish),
  },
  (index) => {
    if (!classes.all[index]) return;
    classes.choose(classes.all[index].name);
    if (view.pointedAt >= 0) rename(view.pointedAt);
  },
);
byId("precision").onchange = () => {
  takePrecision();
  updateProgress();
};
byId("focus").onchange = () => {
  const wanted = Number(select("focus").value);
  move(async () => (await leave()) && open(wanted));
};
byId("go").onchange = () => {
  const position = Number(select("go").value);
  move(async () => (await leave()) && go(position));
};
move(() => open(0));
