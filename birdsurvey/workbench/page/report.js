// Report: reading it, and downloading the exports.

import { get, post, send } from "./api.js";
import { advise, byId, fill, frameIn, make } from "./dom.js";
import { ask, wordsOf } from "./notices.js";
import { allSent } from "./saving.js";
import { ownResult } from "./state.js";
import { totals, view } from "./totals.js";

function chooseTable() {
  const choices = {
    totals: "The totals, by colony, class and date",
    birds: "Each bird, with its place",
    images: "Each image, with its count",
  };
  /** @type {[string, Partial<HTMLInputElement>][]} */
  const fields = Object.entries(choices).map(([value, words], index) => [
    words,
    { type: "radio", name: "table", value, checked: !index },
  ]);
  return ask("Which table?", "Download", ...fields);
}

/** @param {string} suffix @returns {Promise<Record<string, string> | null>} */
async function optionsFor(suffix) {
  if ([".jpg", ".png"].includes(suffix) && view.value?.images === 1)
    return { image: view.value.name };
  if (suffix === ".csv") return chooseTable();
  if (suffix !== ".zip") return {};
  return ask(
    "A Darwin Core archive, for GBIF",
    "Download",
    ["Scientific name", { name: "species", placeholder: "such as Pygoscelis antarcticus" }],
    ["Your organisation", { name: "creator" }],
    ["Date, if the images have none", { name: "date", type: "date" }],
    [
      "Latitude and longitude, if they have no place",
      { name: "location", placeholder: "-62.96,-60.5" },
    ],
    "Locations are rounded to about 10 km, so that the archive gives away no nest.",
  );
}

/** @param {string} suffix */
async function download(suffix) {
  const options = await optionsFor(suffix);
  if (!options) return;
  const notes = byId("export-notes");
  const download = `${[ownResult()?.name, options.table].filter(Boolean).join("-")}${suffix}`;
  Object.assign(notes, { className: "small waiting", textContent: `Making ${download}…` });
  try {
    const response = await send("export", { suffix, options });
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    const lines = JSON.parse(response.headers.get("X-Notes") ?? "[]");
    const textContent = [`${download} is in your downloads.`, ...lines].join(" ");
    Object.assign(notes, { className: "small", textContent });
  } catch (error) {
    Object.assign(notes, { className: "error", textContent: wordsOf(error) });
  }
  notes.scrollIntoView({ block: "center" });
}

function showAdvice() {
  const now = totals.value;
  if (!now) return;
  if (now.isQuotable) {
    const words =
      "A person has checked this total. You can quote it, or set it beside other years.";
    advise("report-next", words, ["trend", "Compare years"]);
  } else {
    const words = now.sightings
      ? "This count has no interval yet. In Check, choose its group under “Draw plots from”."
      : "This total has no interval yet. Check a sample before you quote it.";
    advise("report-next", words, ["check", "Check a sample"], ["trend", "Compare years"]);
  }
}

export async function enterReport() {
  const [frame, wait] = [frameIn("report"), byId("report-wait")];
  [frame.hidden, wait.hidden] = [true, false];
  Object.assign(wait, { className: "waiting", textContent: "Writing the report…" });
  fill("result-path", ownResult()?.path);
  byId("save-report").setAttribute("download", `${ownResult()?.name}-report.html`);
  try {
    await allSent();
    await post("settle");
    frame.src = "report.html";
    [frame.hidden, wait.hidden] = [false, true];
  } catch (error) {
    Object.assign(wait, { className: "error", textContent: wordsOf(error) });
  }
  const rows = Object.entries(await get("formats")).map(([suffix, words]) =>
    make(
      "button",
      { type: "button", onclick: () => download(suffix) },
      make("strong", {}, suffix),
      make("span", {}, String(words)),
    ),
  );
  fill("formats", ...rows);
}

totals.watch(showAdvice);
