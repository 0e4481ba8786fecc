// The dots around what is on the screen, with any edits that are still on their way.

import { get, oneAtATime } from "../api.js";
import { waiting } from "../saving.js";
import { totals, trying, view } from "../totals.js";
import { Watched } from "../watched.js";
import { map, scale } from "./map.js";

/** The share of the screen, on each side, that is held ready for a pan. */
export const MARGIN = 0.2;

/** From `afar`, no bird can be made out.
 * @typedef {{dots: Dot[], density: Density | null, afar?: boolean}} Birds */

export const birds = new Watched(/** @type {Birds} */ ({ dots: [], density: null }));
let loading = 0;

/** Whether the dots are those of the present screen. */
export const areCurrent = () => loading === 0;

/** @param {Dot[]} dots @param {Edit} edit */
function withEdit(dots, { route, kind, at, to, label, view: key }) {
  if (route !== "mark" || !at || key !== view.value?.key) return dots;
  const old = dots.find((dot) => dot.x === at[0] && dot.y === at[1]);
  const rest = dots.filter((dot) => dot !== old);
  if (kind === "remove") return rest;
  if (!old && kind !== "add") return dots;
  const [x, y] = to ?? at;
  const name = kind === "move" ? old?.label : label;
  return [
    ...rest,
    { x, y, size: (old ?? dots[0])?.size ?? 12, label: name ?? null, byPerson: true },
  ];
}

/** @param {Birds} stored */
function show(stored) {
  const dots = waiting.value.reduce((own, { edit }) => withEdit(own, edit), stored.dots);
  birds.set({ ...stored, dots });
}

const fetchDots = oneAtATime(async () => {
  const [key, mine, box] = [view.value?.key, loading, map.getBounds().pad(MARGIN)];
  const [left, top] = [box.getWest(), box.getSouth()];
  const size = { width: box.getEast() - left, height: box.getNorth() - top };
  const asked = { view: key, left, top, ...size, scale: scale(), threshold: trying.value };
  const edits = waiting.value;
  const found = key && size.width ? await get("dots", asked).catch(() => null) : null;
  loading -= mine;
  // An edit that was stored meanwhile may be missing from these, and has asked again.
  if (!found || key !== view.value?.key || edits.some((each) => !waiting.value.includes(each)))
    return;
  const { x = [], y, size: sizes, kind, labels, byPerson } = found.dots ?? {};
  const dots = x.map((/** @type {number} */ at, /** @type {number} */ index) => ({
    x: at,
    y: y[index],
    size: sizes[index],
    label: labels[kind[index]],
    byPerson: Boolean(byPerson[index]),
  }));
  show({ dots, density: found.density ?? null, afar: found.afar });
});

function loadDots() {
  loading++;
  fetchDots();
}

/** The nearest dot within reach of a click. @param {Point} point */
export function dotAt([x, y]) {
  let [nearest, least] = [/** @type {Dot | null} */ (null), Infinity];
  for (const dot of birds.value.dots) {
    const distance = Math.hypot(dot.x - x, dot.y - y);
    const reach = Math.max(9 / scale(), 0.5 * dot.size);
    if (distance < Math.min(least, reach)) [nearest, least] = [dot, distance];
  }
  return nearest;
}

map.on("moveend", loadDots);
trying.watch(loadDots);
view.watch(() => {
  birds.set({ dots: [], density: null });
  loadDots();
});
totals.watch((now, before) => before && !now?.done && now?.stamp !== before.stamp && loadDots());
waiting.watch((now, before) => (now.length > before.length ? show(birds.value) : loadDots()));
