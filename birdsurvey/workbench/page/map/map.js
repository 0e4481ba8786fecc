// The map. Its coordinates are the pixels of a view, and zoom 0 shows them at their own size.

import { byId } from "../dom.js";
import * as L from "../leaflet.js";
import { view } from "../totals.js";

const MOST_ZOOM = 4;

export const map = L.map("map", {
  crs: L.Util.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) }),
  attributionControl: false,
  doubleClickZoom: false,
  zoomControl: false,
  boxZoom: false,
  fadeAnimation: false,
  keyboard: false,
  trackResize: false,
  zoomSnap: 0,
  wheelPxPerZoomLevel: 50,
  zoomAnimationThreshold: 20,
  minZoom: -20,
  maxZoom: MOST_ZOOM,
}).setView([0, 0], 0);

/** @param {Point} point */
export const toLatLng = ([x, y]) => L.latLng(y, x);

/** Rounded as the server rounds a dot. @param {L.LatLng} at @returns {Point} */
export const toPoint = (at) => [Math.round(at.lng * 100) / 100, Math.round(at.lat * 100) / 100];

/** The screen's pixels to one of the view's. */
export const scale = () => 2 ** map.getZoom();

/** @param {View} view */
export const boundsOf = (view) => L.latLngBounds([0, 0], [view.height, view.width]);

/** @param {View} view */
export function fit(view, animate = true) {
  map.options.minZoom = -20;
  map.fitBounds(boundsOf(view), { animate, padding: [6, 6], maxZoom: 2 });
  map.options.minZoom = Math.min(map.getBoundsZoom(boundsOf(view)), 0) - 1;
}

/** @param {Outline} outline */
export function goTo(outline) {
  map.fitBounds(L.latLngBounds(outline.rings.flat().map(toLatLng)).pad(0.15), { maxZoom: 2 });
}

/** @param {number | null} pixelMetres */
export function showScale(pixelMetres) {
  const unit = (pixelMetres ?? 1) / scale();
  const power = 10 ** Math.floor(Math.log10(130 * unit));
  const length = power * ([5, 2].find((step) => step * power <= 130 * unit) ?? 1);
  const [amount, name] = length < 1 ? [length * 100, "cm"] : [length, "m"];
  const bar = /** @type {HTMLElement} */ (byId("scale").firstElementChild);
  bar.style.width = `${length / unit}px`;
  bar.textContent = pixelMetres ? `${amount.toLocaleString("en")} ${name}` : `${length} pixels`;
}

/** Call this when the map's box may have changed. A picture that was seen whole stays so. */
export function resized() {
  const { clientWidth, clientHeight } = byId("map");
  if (!clientWidth || map.getSize().equals(L.point(clientWidth, clientHeight))) return;
  const whole = view.value && map.getBounds().contains(boundsOf(view.value)) ? view.value : null;
  map.invalidateSize();
  if (whole) fit(whole, false);
}

L.control.zoom({ position: "topright" }).addTo(map);
new ResizeObserver(resized).observe(byId("map"));
