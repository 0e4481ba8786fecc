// From the mouse, the pen or the finger to the present tool.

import { byId } from "../dom.js";
import * as L from "../leaflet.js";
import { dotAt } from "../map/dots.js";
import { map, scale, toLatLng, toPoint } from "../map/map.js";
import { hidden } from "../map/overlay.js";
import { toast } from "../notices.js";
import { trying } from "../totals.js";
import { Watched } from "../watched.js";
import { clearSketch, corner, preview, sketched, trace } from "./sketch.js";
import { changeDot } from "./tools.js";

export const tool = new Watched(/** @type {import("./tools.js").Tool | null} */ (null));
/** True while Space is held, when every drag moves the picture. */
export const panning = new Watched(false);

const surface = byId("map");
const halo = L.circleMarker([0, 0], {
  radius: 10,
  color: "#fff",
  weight: 2,
  fill: false,
  interactive: false,
});
/** @type {{from: Point | null, pressed: Point} | null} a lasso, or the dot that is being moved */
let drag = null;

const pointOf = (/** @type {MouseEvent} */ event) => toPoint(map.mouseEventToLatLng(event));

/** No dot is changed while it cannot be seen as it is stored. */
function mayEdit() {
  if (trying.value !== null) toast("First use this threshold, or cancel it.");
  else if (hidden.value) hidden.set(false);
  else return true;
  return false;
}

export async function finishOutline() {
  const ring = sketched();
  if (ring) await tool.value?.act(ring);
  clearSketch();
}

map.on("click", ({ latlng, originalEvent }) => {
  const now = tool.value;
  if (now?.by === "corners") {
    if (mayEdit() && corner(toPoint(latlng))) finishOutline();
  } else if (now?.by === "click" && mayEdit()) {
    // The second click of a double one would take the dot beside the first.
    const again =
      originalEvent.detail > 1 && last?.distanceTo(map.latLngToContainerPoint(latlng)) === 0;
    last = map.latLngToContainerPoint(latlng);
    if (!again) now.act([toPoint(latlng)]);
  }
});
/** @type {L.Point | null} */
let last = null;

map.on("contextmenu", ({ latlng }) => {
  if (tool.value && tool.value.by !== "corners" && mayEdit()) changeDot("remove", toPoint(latlng));
});

surface.addEventListener(
  "pointerdown",
  (event) => {
    const onControl = /** @type {Element} */ (event.target).closest(".leaflet-control");
    if (event.button || panning.value || onControl) return;
    const dot = tool.value?.by === "drag" ? dotAt(pointOf(event)) : null;
    if (!(dot || tool.value?.by === "lasso") || !mayEdit()) return;
    drag = { from: dot && [dot.x, dot.y], pressed: pointOf(event) };
    if (!dot) trace(drag.pressed);
    map.dragging.disable();
    surface.setPointerCapture(event.pointerId);
  },
  { capture: true },
);

surface.addEventListener("pointermove", (event) => {
  const point = pointOf(event);
  const dot = !drag && tool.value?.onDots && !hidden.value ? dotAt(point) : null;
  if (drag && !drag.from) trace(point);
  else preview(point);
  if (drag?.from || dot) halo.setLatLng(toLatLng(dot ? [dot.x, dot.y] : point)).addTo(map);
  else halo.remove();
  surface.classList.toggle("over-dot", Boolean(dot));
});

/** @param {PointerEvent} event */
function endDrag(event) {
  if (!drag) return;
  const [{ from, pressed }, to] = [drag, pointOf(event)];
  drag = null;
  map.dragging.enable();
  if (event.type === "pointercancel") clearSketch();
  else if (!from) finishOutline();
  else if (Math.hypot(to[0] - pressed[0], to[1] - pressed[1]) * scale() > 2)
    tool.value?.act([from, to]);
}

surface.addEventListener("pointerup", endDrag);
surface.addEventListener("pointercancel", endDrag);
tool.watch(() => {
  clearSketch();
  halo.remove();
});
