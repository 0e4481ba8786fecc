// The totals beside the map.

import { action, byId, fill, make, small, swatch } from "../dom.js";
import { ask } from "../notices.js";
import { save } from "../saving.js";
import { totals, trying } from "../totals.js";
import { interval, many, number, signed } from "../words.js";
import { goTo } from "./map.js";
import { outlines } from "./overlay.js";

const MOST_ROWS = 500;

/** @param {import("../dom.js").Child[]} children */
const row = (...children) => make("div", {}, ...children);
const figure = (/** @type {string} */ text) => make("span", { className: "number" }, text);

/** @param {string} text @param {string} title @param {() => unknown} onclick */
const icon = (text, title, onclick) =>
  make(
    "button",
    { type: "button", className: "icon editing", title, ariaLabel: title, onclick },
    text,
  );

/** The checked total leads where there is one. @param {Totals} now */
function headline(now) {
  const { group } = now;
  const own = now.sightings && group ? group : now;
  const [count, checked] = [own.count ?? 0, trying.value === null ? own.checked : null];
  const best = make("span", { id: "total" }, number(checked?.estimate ?? count));
  const lines = [];
  if (checked?.inFull) lines.push("A person counted all of it.");
  else if (checked) lines.push(`Checked. The 95% interval is ${interval(checked)}.`);
  if (checked) lines.push(`The map has ${many(count, "dot")}.`);
  else if (trying.value !== null) lines.push(`At a threshold of ${trying.value.toFixed(2)}.`);
  else if (own === now && now.count !== now.modelCount) {
    lines.push(
      `The model found ${number(now.modelCount)}, and your changes make ${signed(count - now.modelCount)}.`,
    );
  }
  if (!checked && trying.value === null) lines.push("Not yet checked.");
  return [
    make("h2", {}, own === now ? "Total" : group?.name),
    make("p", { className: "total" }, best, " ", make("small", {}, now.target)),
    small(lines.join(" ")),
    now.expanded && small(now.expanded),
    group &&
      !group.alone &&
      small(
        own === now
          ? `${group.name} has ${number(group.checked?.estimate ?? group.count ?? 0)} of them.`
          : `All the pictures hold ${many(now.count, "sighting")}. They may show the same birds, so that is not a population.`,
      ),
  ];
}

/** @param {Totals["areas"][number]} area */
function areaRow({ index, name, count, checked }) {
  const show = () => {
    const outline = outlines.value?.areas.find((each) => each.index === index);
    if (outline) goTo(outline);
  };
  const which = { polygons: "areas", index, was: name };
  const rename = async () => {
    const given = await ask("Rename the colony", "Rename", [
      "Name",
      { name: "name", value: name, required: true },
    ]);
    if (given) save({ route: "outline", kind: "rename", ...which, name: given.name });
  };
  const spread = checked && (checked.inFull ? "in full" : interval(checked));
  return row(
    Object.assign(action(name, show, "name"), { title: `Go to ${name}` }),
    spread && make("span", { className: "small" }, spread),
    count === null
      ? make("span", { className: "small" }, "not seen")
      : figure(number(checked?.estimate ?? count)),
    icon("✎", `Rename ${name}`, rename),
    icon("✕", `Remove the outline of ${name}`, () =>
      save({ route: "outline", kind: "erase", ...which }),
    ),
  );
}

/** @param {Totals | null} now */
function showTotals(now) {
  if (!now) return;
  fill("headline", ...headline(now));
  const hasClasses = now.classes.length > 1;
  byId("classes-part").classList.toggle("editing", !hasClasses);
  const classes = now.classes.filter((each) => hasClasses && (each.name !== null || each.count));
  fill(
    "classes",
    ...classes.map(({ name, count, colour }) =>
      row(
        swatch(colour),
        make("span", { className: "name" }, name ?? "not named"),
        figure(number(count)),
      ),
    ),
    !hasClasses && small("None yet. A class is a species, a sex or an age."),
    classes[0]?.name === null &&
      small("Name three birds each of two classes, and the rest are named when you pause."),
  );
  const seenFirst = now.areas.toSorted(
    (a, b) => Number(a.count === null) - Number(b.count === null),
  );
  fill(
    "areas",
    ...seenFirst.slice(0, MOST_ROWS).map(areaRow),
    now.areas.length > MOST_ROWS &&
      small(`and ${number(now.areas.length - MOST_ROWS)} more, in the exports`),
    now.areas.length > 0 &&
      now.outside > 0 &&
      row(make("span", { className: "name small" }, "outside them"), figure(number(now.outside))),
    !now.areas.length && small("None yet. Each colony that you outline gets its own total."),
  );
}

totals.watch(showTotals);
outlines.watch((now) => {
  const leftOut = now?.leftOut ?? [];
  byId("left-out-part").classList.toggle("editing", !leftOut.length);
  const rows = leftOut.slice(0, MOST_ROWS).map((outline) => {
    const which = { polygons: "exclude", index: outline.index, was: outline.name };
    const erase = () => save({ route: "outline", kind: "erase", ...which });
    return row(
      action(outline.name, () => goTo(outline), "name"),
      icon("✕", `Count ${outline.name} again`, erase),
    );
  });
  fill("left-out", ...rows, !rows.length && small("None."));
});
