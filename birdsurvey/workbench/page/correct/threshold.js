// Trying a threshold on the map, and then using it or not.

import { get } from "../api.js";
import { byId, fill, input } from "../dom.js";
import { wordsOf } from "../notices.js";
import { allSent, save } from "../saving.js";
import { totals, trying } from "../totals.js";

const slider = input("threshold");
const part = /** @type {HTMLDetailsElement} */ (byId("threshold-part"));
let present = 0.5;

function show() {
  const value = trying.value ?? present;
  slider.value = String(value);
  fill("threshold-value", value.toFixed(2));
  byId("threshold-buttons").style.visibility = trying.value === null ? "hidden" : "";
}

/** The server must first read the candidates, which takes a while on a large survey. */
async function prepare() {
  if (!part.open || trying.value !== null) return;
  slider.disabled = true;
  fill("threshold-error");
  fill("threshold-value", "getting ready…");
  try {
    present = (await get("threshold")).threshold;
    slider.disabled = false;
    show();
  } catch (error) {
    fill("threshold-value");
    fill("threshold-error", wordsOf(error));
  }
}

export function dropThreshold() {
  if (trying.value !== null) trying.set(null);
}

part.ontoggle = () => {
  if (!part.open) return dropThreshold();
  show();
  part.scrollIntoView({ block: "nearest" });
  prepare();
};
slider.oninput = () => trying.set(slider.valueAsNumber);
byId("drop-threshold").onclick = dropThreshold;
byId("keep-threshold").onclick = async () => {
  byId("threshold-buttons").style.visibility = "hidden";
  slider.disabled = true;
  save({ route: "threshold", threshold: trying.value });
  await allSent();
  dropThreshold();
  await prepare();
};
trying.watch(show);
totals.watch((now) => /threshold/.test(now?.done ?? "") && prepare());
