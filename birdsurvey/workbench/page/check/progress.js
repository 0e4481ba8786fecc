// The total so far, and how many more plots it should take.

/** @import { Interval, Progress } from "./types.js" */
import { byId, fill } from "../dom.js";
import { many, number } from "../words.js";
import { announce, remembered } from "./page.js";
import { call } from "./server.js";

const field = /** @type {HTMLInputElement} */ (byId("precision"));
const wanted = remembered("precision");
field.value = wanted.get() ?? field.defaultValue;

/** Take the precision that was typed, or put the last one back. */
export function takePrecision() {
  const valid = field.checkValidity();
  if (valid) wanted.set(field.value);
  else field.value = wanted.get() ?? field.defaultValue;
  announce(
    "notice",
    valid ? "" : `The precision must be from 0.1% to 100%. It stays at ${field.value}%.`,
  );
}

let latest = 0;

/** @type {(focus: number, sightings: boolean) => Promise<void>} */
export async function showProgress(focus, sightings) {
  const turn = ++latest;
  const precision = Number(wanted.get() ?? field.defaultValue) / 100;
  /** @type {Progress | null} */
  const progress = await call(`progress?focus=${focus}&precision=${precision}`).catch(() => null);
  if (!progress || turn !== latest) return;
  const { estimate, checked, plots, more } = progress;
  fill("what", sightings && !focus ? "Sightings in all groups, not a population" : "Checked total");
  fill("estimate", estimate ? number(estimate.estimate) : "");
  byId("apart").hidden = !sightings || focus > 0;
  fill("interval", estimate ? interval(estimate) : progress.why_none);
  const classes = Object.entries(estimate?.classes ?? {});
  byId("by-class").replaceChildren(...classes.map(([name, total]) => classLine(name, total)));
  if (more === null) fill("more", "Too many plots were “cannot tell” to reach this precision.");
  else if (more === 0) fill("more", "Reached. You can finish.");
  else fill("more", `That takes ${estimate ? "about" : "at least"} ${many(more, "more plot")}.`);
  byId("finish").classList.toggle("main", more === 0 || checked === plots);
  const bar = /** @type {HTMLProgressElement} */ (byId("bar"));
  bar.value = more === null ? 0 : checked / (checked + more) || Number(more === 0);
  const model = `The model alone counts ${number(progress.model_count)}.`;
  fill("checked", `${number(checked)} of ${many(plots, "plot")} checked. ${model}`);
  const sway = estimate?.sway?.map(percent);
  fill(
    "sway",
    sway ? `Effect of the dots on your counts: ${sway[0]} (${sway[1]} to ${sway[2]}).` : "",
  );
}

/** @param {Interval} total */
function interval({ estimate, low, high }) {
  if (low === high) return "Counted in full.";
  const share = (high - low) / 2 / Math.max(estimate, 1);
  return `95% interval: ${number(low)} to ${number(high)} (±${(100 * share).toFixed(1)}%)`;
}

/** @type {(name: string, total: Interval) => HTMLElement} */
function classLine(name, { estimate, low, high }) {
  const line = document.createElement("li");
  const range = low === high ? "" : ` (${number(low)} to ${number(high)})`;
  line.textContent = `${name}: ${number(estimate)}${range}`;
  return line;
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(100 * share) > 0 ? "+" : ""}${number(100 * share)}%`;
}
