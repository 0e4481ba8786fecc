// What was found among the images, and which of them will be added up together.

import { post } from "./api.js";
import { byId, fill, make, small } from "./dom.js";
import { wordsOf } from "./notices.js";
import { many, number } from "./words.js";

/** @type {Record<string, string>} */
const KINDS = {
  mosaic: "A mosaic, with its place on Earth",
  flight: "A drone flight. Ground in several photos counts once.",
  frame: "A fixed camera. Each frame gets its own count.",
  photo: "A single photo",
  folder: "Photos of one occasion, added up",
  all: "All the images, added up",
};

const date = /** @type {HTMLInputElement} */ (byId("date-part").querySelector("input"));
let turn = 0;

/** @param {{name: string, kind: string, images: number, megapixels: number, days: string[]}} group */
function row({ name, kind, images, megapixels, days }) {
  const when = days.length > 1 ? `${days[0]} to ${days.at(-1)}` : days[0];
  const size = `${many(images, "image")}, ${number(Math.max(megapixels, 1))} megapixels`;
  return make(
    "tr",
    {},
    make("td", {}, make("strong", {}, name)),
    make("td", {}, KINDS[kind] ?? kind, small([size, when].filter(Boolean).join(" · "))),
  );
}

/** @param {{path: string, options: Record<string, string>}} request @param {string[]} notes */
export async function showGroups({ path, options }, notes) {
  const mine = ++turn;
  byId("groups-part").hidden = false;
  const waiting = "Looking at the images. You do not have to wait for this.";
  fill("groups", make("p", { className: "waiting" }, waiting));
  try {
    const found = await post("groups", { path, options: { group_by: options.group_by } });
    if (mine !== turn) return;
    const dated = found.groups.every((/** @type {{days: string[]}} */ each) => each.days.length);
    byId("date-part").hidden = dated && !found.moreGroups && !date.value;
    const apart = "The groups may have seen the same birds, so each gets its own total.";
    const lines = [...(found.sightings ? [apart] : []), ...found.notes, ...notes];
    fill(
      "groups",
      make("table", {}, ...found.groups.map(row)),
      found.moreGroups > 0 && small(`and ${number(found.moreGroups)} more`),
      make("ul", { className: "small" }, ...lines.map((line) => make("li", {}, line))),
    );
  } catch (error) {
    if (mine !== turn) return;
    byId("groups-part").hidden = byId("count-buttons").hidden; // Counting took over.
    fill("groups", make("p", { className: "error" }, wordsOf(error)));
  }
}
