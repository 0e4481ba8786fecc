// Stepping through the pictures and their days. The place on the map outlives a reload.

import { get, post } from "../api.js";
import { button, byId, fill, make, select } from "../dom.js";
import { banner } from "../notices.js";
import { pick } from "../picker.js";
import { KEY } from "../state.js";
import { totals, view } from "../totals.js";
import { many, number } from "../words.js";
import { fit, map } from "./map.js";
import { showPicture, unreadable } from "./tiles.js";

const PLACE = `place:${KEY}`;

/** @type {View[]} */
let views = [];

const dayOf = (/** @type {View} */ each) => each.takenAt?.slice(0, 10);

/** @param {View} each */
function titleOf({ name, images, isPart, takenAt, count }) {
  const what = images > 1 ? `${name}, all ${number(images)} images` : name;
  const title = [what, !name.includes(takenAt ?? "") && takenAt, many(count, "dot")]
    .filter(Boolean)
    .join(" · ");
  return isPart ? `\u2003${title}` : title;
}

/** @param {View | undefined} next */
function show(next) {
  const before = view.value;
  if (!next || next.key === before?.key) return;
  // The frames of a fixed camera are compared spot by spot.
  const stays = before?.camera && before.camera === next.camera && before.width === next.width;
  showPicture(next);
  if (!stays) fit(next, false);
  view.set(next);
  select("views").value = next.key;
  for (const [id, way] of /** @type {const} */ ([
    ["previous", -1],
    ["next", 1],
  ])) {
    button(id).disabled = !neighbour(way, false);
    button(`${id}-day`).disabled = !neighbour(way, true);
  }
}

/** @param {1 | -1} way @param {boolean} byDay */
function neighbour(way, byDay) {
  const index = views.findIndex((each) => each.key === view.value?.key);
  const ahead = way > 0 ? views.slice(index + 1) : views.slice(0, index).reverse();
  if (!byDay) return ahead[0];
  const other = ahead.find((each) => dayOf(each) !== dayOf(views[index]));
  return other && (way > 0 ? other : views.find((each) => dayOf(each) === dayOf(other)));
}

/** @param {1 | -1} way */
export const step = (way, byDay = false) => show(neighbour(way, byDay));

export async function loadViews() {
  const found = await get("views");
  views = found.views;
  fill("views");
  for (const each of views) select("views").add(new Option(titleOf(each), each.key));
  byId("stepper").hidden = views.length < 2;
  fill("view-name", views.length > 1 ? "" : (views[0]?.name ?? "No image could be counted."));
  const days = new Set(views.map(dayOf).filter(Boolean)).size;
  for (const id of ["previous-day", "next-day"])
    byId(id).hidden = days < 2 || days === views.length;
  showNotes(found.notes, found.failed);
  const last = JSON.parse(sessionStorage.getItem(PLACE) ?? "null");
  const same = views.find((each) => each.key === last?.key);
  const fresh = !view.value;
  show(same ?? views[0]);
  select("views").value = view.value?.key ?? "";
  if (same && fresh) map.setView(last.centre, last.zoom, { animate: false });
}

/** @param {string[]} notes @param {number} failed */
function showNotes(notes, failed) {
  const part = byId("notes-part");
  const summary = /** @type {HTMLElement} */ (part.firstElementChild);
  part.hidden = !notes.length;
  summary.className = failed ? "error" : "";
  fill(
    summary,
    failed ? `${many(failed, "image")} could not be counted` : many(notes.length, "note"),
  );
  fill("notes", ...notes.slice(0, 100).map((note) => make("li", {}, note)));
}

async function findImages() {
  const [title, hint] = ["Where are the images now?", "Go into the folder that holds them."];
  const chosen = await pick({ title, hint, files: "images", takes: ["folder"] });
  if (!chosen || !view.value) return;
  await post("images", { path: chosen.path });
  await showPicture(view.value);
}

function keepPlace() {
  const place = { key: view.value?.key, centre: map.getCenter(), zoom: map.getZoom() };
  if (view.value) sessionStorage.setItem(PLACE, JSON.stringify(place));
}

map.on("moveend", keepPlace);
view.watch(keepPlace);
unreadable.watch((why) => {
  const cause = why?.replace(/ (Put it back|Count it again or|Check --images).*/, "");
  const words = cause ? `The picture cannot be shown. ${cause}` : null;
  banner("picture", words, ["Find the images…", findImages]);
});
totals.watch((now) => {
  const option = select("views").selectedOptions[0];
  if (option && view.value && now?.group?.view === view.value.key) {
    option.text = titleOf({ ...view.value, count: now.group.inView });
  }
});
select("views").onchange = () => {
  select("views").blur();
  show(views[select("views").selectedIndex]);
};
button("previous").onclick = () => step(-1);
button("next").onclick = () => step(1);
button("previous-day").onclick = () => step(-1, true);
button("next-day").onclick = () => step(1, true);
