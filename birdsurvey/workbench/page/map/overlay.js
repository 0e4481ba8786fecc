// All that is drawn over the picture, on one canvas that moves with the map.

import { get, oneAtATime } from "../api.js";
import { byId } from "../dom.js";
import * as L from "../leaflet.js";
import { totals, view } from "../totals.js";
import { Watched } from "../watched.js";
import { areCurrent, birds, MARGIN } from "./dots.js";
import { map, scale, showScale } from "./map.js";
import { Painter } from "./painter.js";

export const outlines = new Watched(/** @type {Outlines | null} */ (null));
export const hidden = new Watched(false);

const canvas = document.createElement("canvas");
const element = /** @type {SVGElement} */ (/** @type {unknown} */ (canvas));
const overlay = L.svgOverlay(element, map.getBounds()).addTo(map);
let frame = 0;

function draw() {
  frame = 0;
  const [box, shown] = [map.getBounds().pad(MARGIN), map.getBounds()];
  const painter = new Painter(canvas, box, scale());
  overlay.setBounds(box);
  const { dots, density, afar } = birds.value;
  if (outlines.value?.counted && view.value) painter.veil(view.value, outlines.value.counted);
  if (!hidden.value) {
    if (density) painter.density(density);
    if (outlines.value) painter.outlines(outlines.value);
    painter.dots(dots, afar ? 3.5 : 2);
    if (outlines.value) painter.names(outlines.value.areas, totals.value?.areas ?? [], shown);
  }
  byId("density-key").hidden = !density || hidden.value;
  showScale(outlines.value?.pixelMetres ?? null);
  byId("map").dataset.shows = areCurrent() ? (density ? "density" : "dots") : "";
}

function redraw() {
  if (!zooming) frame ||= requestAnimationFrame(draw);
}

const loadOutlines = oneAtATime(async () => {
  const key = view.value?.key;
  const found = key && (await get(`views/${key}/outlines`).catch(() => null));
  if (found && key === view.value?.key) outlines.set(found);
});

let zooming = false;
map.on("zoomanim", () => {
  zooming = true;
  cancelAnimationFrame(frame);
  frame = 0;
});
map.on("movestart", () => Object.assign(byId("map").dataset, { shows: "" }));
map.on("moveend", () => {
  zooming = false;
  redraw();
});
for (const each of [birds, outlines, hidden, totals]) each.watch(redraw);
view.watch(() => {
  outlines.set(null);
  loadOutlines();
});
totals.watch((now, before) => {
  // No outline changes with a single dot, and there may be thousands of them.
  const onlyADot = /^(added|removed|moved|named) [\d,]+ dots?$/.test(now?.done ?? "");
  if (before && now?.stamp !== before.stamp && !onlyADot) loadOutlines();
});
