// Start: choosing images or a result, and counting.

import { get, post } from "./api.js";
import { byId, fill, make } from "./dom.js";
import { showGroups } from "./groups.js";
import { complain, isRunning, showProgress, toast, wordsOf } from "./notices.js";
import { pick, pickNextFrom, pickPolygons } from "./picker.js";
import { KEY, openResult, refresh, state } from "./state.js";
import { many, size } from "./words.js";

const form = /** @type {HTMLFormElement} */ (byId("found"));
const field = (/** @type {string} */ name) =>
  /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
let images = "";
let offered = KEY !== "start";

function request() {
  const fields = [...form.querySelectorAll("input, select")].map((each) => {
    const { name, value } = /** @type {HTMLInputElement} */ (each);
    return [name, value];
  });
  const { out, ...options } = Object.fromEntries(fields);
  return { path: images, out, options };
}

/** @param {string} words */
function say(words, bad = false) {
  Object.assign(byId("count-message"), { textContent: words, className: bad ? "error" : "" });
}

/** @param {string} path @param {Partial<CountRequest>} [earlier] a count to go on with */
async function showImages(path, earlier) {
  const found = await get("files", { path });
  images = found.path;
  form.reset();
  byId("date-part").hidden = false;
  const values = { out: earlier?.out ?? found.out, ...earlier?.options };
  for (const [name, value] of Object.entries(values)) field(name).value = String(value);
  fill("found-name", found.name);
  fill("found-files", `${many(found.images, "image")}, ${size(found.bytes)} · ${found.path}`);
  say("");
  [byId("begin").hidden, form.hidden] = [true, false];
  if (isRunning(state.value?.counting)) byId("groups-part").hidden = true;
  else showGroups(request(), found.notes);
}

/** @param {string} path */
function open(path) {
  toast("Opening…");
  return openResult(path).catch(complain);
}

/** @param {{name: string, path: string, about?: string, unfinished?: CountRequest}} result */
function recentRow({ name, path, about, unfinished }) {
  const onclick = () =>
    unfinished ? showImages(unfinished.inputs[0], unfinished).catch(complain) : open(path);
  return make(
    "button",
    { type: "button", onclick },
    make("strong", {}, name),
    make("span", {}, about ?? (unfinished ? "Not finished: go on counting" : "")),
    make("span", { className: "small" }, path),
  );
}

export async function enterStart() {
  const { results, chosen } = await get("recent");
  byId("recent-part").hidden = !results.length;
  fill("recent", ...results.map(recentRow));
  const counting = state.value?.counting;
  if (counting && isRunning(counting)) await showImages(counting.inputs[0], counting);
  else if (chosen && !offered) await showImages(chosen);
  offered = true;
}

byId("choose-images").onclick = async () => {
  const chosen = await pick({
    title: "Choose the images to count",
    hint: "Click a mosaic, or go into a folder to use all its images.",
    files: "images",
    takes: ["file", "folder"],
  });
  if (chosen) showImages(chosen.path).catch(complain);
};

byId("choose-result").onclick = async () => {
  const hint = "A result is a folder, and is shown in green.";
  const chosen = await pick({ title: "Open a result", hint, files: "nothing", takes: ["result"] });
  if (chosen) open(chosen.path);
};

async function showDemo() {
  const { folder, picture, options } = await post("demo");
  pickNextFrom(folder);
  await showImages(picture, { options });
}

byId("demo").onclick = () => {
  toast("Drawing the colony…");
  showDemo().catch(complain);
};

byId("other-images").onclick = () => {
  [byId("begin").hidden, form.hidden] = [false, true];
  enterStart().catch(complain);
};

/** @type {Record<string, () => Promise<string | undefined>>} */
const pickers = {
  polygons: async () => (await pickPolygons())?.path,
  model: async () =>
    (await pick({ title: "Choose a model", hint: "", files: "model", takes: ["file"] }))?.path,
  async out() {
    const [title, hint] = ["Where to save the result", "It gets a new folder inside this one."];
    const chosen = await pick({ title, hint, files: "nothing", takes: ["folder"] });
    return chosen ? `${chosen.path}/${field("out").value.split("/").pop()}` : undefined;
  },
};

for (const chooser of form.querySelectorAll("button")) {
  const picker = pickers[chooser.dataset.pick ?? ""];
  if (!picker) continue;
  chooser.onclick = async () => {
    const target = /** @type {HTMLInputElement} */ (chooser.previousElementSibling);
    target.value = (await picker()) ?? target.value;
  };
}

field("group_by").onchange = () => showGroups(request(), []);

form.onsubmit = async (event) => {
  event.preventDefault();
  try {
    state.set(await post("count", request()));
    say("You can close this tab while it counts. If you stop, the work so far is kept.");
  } catch (error) {
    say(wordsOf(error), true);
  }
};

state.watch((now, before) => {
  const [task, running] = [now?.counting, isRunning(now?.counting)];
  showProgress("count-progress", task, () => post("stop").then(refresh, complain));
  byId("count-buttons").hidden = running;
  byId("options").toggleAttribute("disabled", running);
  if (!task || running || !isRunning(before?.counting)) return;
  if (task.state === "failed") say(wordsOf(task.error), true);
  else if (task.state === "stopped") say("Stopped. Press Count to go on from where it was.");
  else if (byId("start").hidden) toast("The count has finished. Open it from Start.");
  else {
    say("Counted. Opening the result…");
    openResult(task.out).catch((error) => say(wordsOf(error), true));
  }
});
