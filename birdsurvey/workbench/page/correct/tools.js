// What each tool does.

import { birds, dotAt } from "../map/dots.js";
import { map, scale, toLatLng } from "../map/map.js";
import { outlines } from "../map/overlay.js";
import { ask, toast } from "../notices.js";
import { save } from "../saving.js";
import { totals } from "../totals.js";
import { label } from "./naming.js";

/**
 * @typedef {object} Tool
 * @property {string} key
 * @property {string} hint
 * @property {"click" | "drag" | "lasso" | "corners"} by
 * @property {(places: Point[]) => unknown} act gets a point, a move's two, or an outline
 * @property {boolean} [names]
 * @property {boolean} [onDots] whether it points at the dot under the pointer
 */

const CORNERS = "Click each corner, then the first one again. Esc starts over.";
const LASSO = "Hold Space to move the picture.";
const SAME_DOT_PX = 3;

/** @param {Point} point */
function zoomedIn(point) {
  if (!birds.value.afar) return true;
  map.setView(toLatLng(point), Math.min(map.getZoom() + 2, 0));
  toast("Single dots can be changed once you are near enough to see the birds.");
  return false;
}

/** @param {Point} point */
function add(point) {
  const near = dotAt(point);
  if (near && Math.hypot(near.x - point[0], near.y - point[1]) * scale() < SAME_DOT_PX) {
    toast("There is a dot there already. Right-click removes it.");
  } else save({ route: "mark", kind: "add", at: point, label: label() });
}

/** @param {"remove" | "name"} kind @param {Point} point */
export function changeDot(kind, point) {
  const dot = zoomedIn(point) && dotAt(point);
  if (dot) save({ route: "mark", kind, at: [dot.x, dot.y], label: label() });
}

/** @param {string} stem @param {{name: string}[]} others */
function freeName(stem, others) {
  let number = others.length + 1;
  while (others.some((other) => other.name === `${stem} ${number}`)) number++;
  return `${stem} ${number}`;
}

/** @param {Point[]} ring */
async function drawColony(ring) {
  const value = freeName("colony", totals.value?.areas ?? []);
  const given = await ask(
    "Name this colony",
    "Save",
    ["Name", { name: "name", value, required: true, maxLength: 200 }],
    "Use the same name every year, so that its counts can be compared.",
  );
  if (given) save({ route: "outline", kind: "draw", polygons: "areas", ring, name: given.name });
}

/** @param {Point[]} ring */
function leaveOut(ring) {
  const name = freeName("patch", outlines.value?.leftOut ?? []);
  save({ route: "outline", kind: "draw", polygons: "exclude", ring, name });
}

/** @param {Point[]} ring */
export async function countInFull(ring) {
  const sure = await ask(
    "Is every bird on this ground marked?",
    "Yes, it is counted in full",
    "Say so only if you have looked at all of it and corrected its dots. They then stand as its true number, whatever a model finds later.",
  );
  if (sure) save({ route: "mark", kind: "complete", ring });
}

/** @type {Record<string, Tool>} */
export const TOOLS = {
  add: {
    key: "a",
    hint: "Click a bird that has no dot. Right-click a dot to remove it. Drag to move the picture.",
    by: "click",
    act: ([point]) => zoomedIn(point) && add(point),
    names: true,
  },
  remove: {
    key: "r",
    hint: "Click a dot that is not on a bird.",
    by: "click",
    act: ([point]) => changeDot("remove", point),
    onDots: true,
  },
  move: {
    key: "m",
    hint: "Drag a dot onto its bird.",
    by: "drag",
    act: ([at, to]) => save({ route: "mark", kind: "move", at, to }),
    onDots: true,
  },
  name: {
    key: "n",
    hint: "Click a dot to put it in this class.",
    by: "click",
    act: ([point]) => changeDot("name", point),
    names: true,
    onDots: true,
  },
  lasso: {
    key: "l",
    hint: `Drag a loop around the dots to remove. ${LASSO}`,
    by: "lasso",
    act: (ring) => save({ route: "mark", kind: "remove", ring }),
  },
  "name-all": {
    key: "k",
    hint: `Drag a loop around the dots to put in this class. ${LASSO}`,
    by: "lasso",
    act: (ring) => save({ route: "mark", kind: "name", ring, label: label() }),
    names: true,
  },
  colony: { key: "c", hint: `Outline a colony. ${CORNERS}`, by: "corners", act: drawColony },
  "leave-out": {
    key: "o",
    hint: `Outline ground that must not be counted. ${CORNERS}`,
    by: "corners",
    act: leaveOut,
  },
  complete: {
    key: "f",
    hint: `Outline ground on which you have corrected every dot. ${CORNERS}`,
    by: "corners",
    act: countInFull,
  },
};
