// The survey's classes: adding one, giving it a scientific name, and leaving it out of the total.

import { action, fill, make, small, swatch } from "../dom.js";
import { ask } from "../notices.js";
import { number } from "../words.js";

/** @typedef {{name: string, scientific_name: string | null, left_out: boolean, count: number, examples: number, colour: string}} Class */

/** Gives the class as the person wants it, or null. @param {Class} [old] */
export async function askClass(old) {
  /** @type {[string, Partial<HTMLInputElement>][]} */
  const fields = [
    [
      "Name",
      {
        name: "name",
        value: old?.name ?? "",
        readOnly: Boolean(old),
        required: true,
        placeholder: "such as gentoo, or chick",
      },
    ],
    [
      "Scientific name, if you wish",
      { name: "scientific_name", value: old?.scientific_name ?? "" },
    ],
    [
      "Leave these out of the total",
      { name: "left_out", type: "checkbox", checked: Boolean(old?.left_out) },
    ],
  ];
  const hint = "Give three examples each of two classes, and birdsurvey names the rest.";
  const given = await ask(old ? "Change the class" : "A new class", "Save", ...fields, hint);
  return given && { ...given, left_out: Boolean(given.left_out) };
}

/** @param {Class[]} classes @param {(old: Class) => unknown} change */
export function showClasses(classes, change) {
  const rows = classes.map((each) =>
    make(
      "div",
      {},
      swatch(each.colour),
      each.name === "unsure"
        ? make("span", { className: "name" }, "unsure")
        : action(each.name, () => change(each), "name"),
      each.name !== "unsure" &&
        make(
          "span",
          { className: "small" },
          each.left_out ? "left out" : `${number(each.examples)} named`,
        ),
      make("span", { className: "number" }, number(each.count)),
    ),
  );
  fill(
    "teach-classes",
    ...rows,
    !rows.length && small("To count species or ages apart, add a class for each."),
  );
}
