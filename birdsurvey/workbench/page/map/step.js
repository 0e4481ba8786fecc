// Look, and the keys that it shares with Correct.

import { advise, button, byId, fill, isTyping } from "../dom.js";
import { totals, view } from "../totals.js";
import { fit, map, resized } from "./map.js";
import { hidden } from "./overlay.js";
import "./panel.js";
import { loadViews, step } from "./views.js";

const PAN_PX = 250;

let listedAt = -1;

/** Shows the map, with a list of views that is as new as the totals. */
export async function showMap() {
  resized();
  if (view.value && listedAt === totals.value?.stamp) return;
  await loadViews();
  listedAt = totals.value?.stamp ?? 0;
}

export function enterLook() {
  fill("hint", "Drag to move, and scroll to zoom. Press H to see the birds under the dots.");
  const words = "Look for birds with no dot, and dots on no bird. You can mend both.";
  advise("map-next", words, ["correct", "Correct"], ["check", "Skip to Check"]);
  return showMap();
}

/** @type {Record<string, (event: KeyboardEvent) => unknown>} */
const KEYS = {
  h: (event) => event.repeat || hidden.set(!hidden.value),
  0: () => view.value && fit(view.value),
  "+": () => map.zoomIn(),
  "=": () => map.zoomIn(),
  "-": () => map.zoomOut(),
  pagedown: (event) => step(1, event.shiftKey),
  pageup: (event) => step(-1, event.shiftKey),
  arrowleft: () => map.panBy([-PAN_PX, 0]),
  arrowright: () => map.panBy([PAN_PX, 0]),
  arrowup: () => map.panBy([0, -PAN_PX]),
  arrowdown: () => map.panBy([0, PAN_PX]),
};

addEventListener("keydown", (event) => {
  const act = KEYS[event.key.toLowerCase()];
  const onSlider = event.key.startsWith("Arrow") && event.target === byId("threshold");
  const taken = event.ctrlKey || event.metaKey || event.altKey || onSlider || isTyping(event);
  if (!act || taken || byId("map-step").hidden) return;
  event.preventDefault();
  act(event);
});

button("hide").onclick = () => hidden.set(!hidden.value);
button("fit").onclick = () => view.value && fit(view.value);
hidden.watch((now) => {
  button("hide").ariaPressed = String(now);
  button("hide").firstChild?.replaceWith(now ? "Show dots " : "Hide dots ");
});
