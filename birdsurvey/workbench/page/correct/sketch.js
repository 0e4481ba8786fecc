// An outline while it is being drawn: corner by corner, or freehand as a lasso.

import * as L from "../leaflet.js";
import { map, scale, toLatLng } from "../map/map.js";

const CLOSING_PX = 10;

const style = { color: "#ffcf5c", weight: 2, fillOpacity: 0.12, interactive: false };
const shape = L.polygon([], style).addTo(map);
const corners = L.layerGroup().addTo(map);
/** @type {Point[]} */
let ring = [];

/** @param {Point} one @param {Point} other */
const screenPx = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]) * scale();

export const isSketching = () => ring.length > 0;

/** @param {Point} [pointer] where the next corner would go */
export function preview(pointer) {
  shape.setLatLngs([...ring, ...(pointer && ring.length ? [pointer] : [])].map(toLatLng));
}

/** @param {Point} point */
export function trace(point) {
  if (!ring.length || screenPx(ring[ring.length - 1], point) > 3) ring.push(point);
  preview();
}

/** Returns whether the click closes the outline: it is on the first corner, or on the last again.
 * @param {Point} point */
export function corner(point) {
  const ends = ring.length ? [ring[0], ring[ring.length - 1]] : [];
  if (ends.some((end) => screenPx(end, point) < CLOSING_PX)) return ring.length > 2;
  ring.push(point);
  L.circleMarker(toLatLng(point), { ...style, radius: 4, fillOpacity: 1 }).addTo(corners);
  preview();
  return false;
}

export function dropCorner() {
  ring.pop();
  for (const last of corners.getLayers().slice(-1)) corners.removeLayer(last);
  preview();
}

/** The outline so far, if it has corners enough to be one. */
export const sketched = () => (ring.length > 2 ? [...ring] : null);

export function clearSketch() {
  ring = [];
  corners.clearLayers();
  preview();
}
