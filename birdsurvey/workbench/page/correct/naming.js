// The name that the tools give to a bird: a species, a sex, an age.

import { fill, select } from "../dom.js";
import { ask } from "../notices.js";
import { totals } from "../totals.js";

const list = select("label");
/** @type {string | null} */
let chosen = null;
let listed = "";

export const label = () => chosen;

function names() {
  const known = totals.value?.classes.map((each) => each.name) ?? [];
  return [...new Set([...known, chosen])].filter((name) => name !== null && name !== "unsure");
}

function show() {
  const now = JSON.stringify([names(), chosen]);
  if (now === listed) return;
  listed = now;
  const options = names().map(
    (name, at) => new Option(`${name}${at < 9 ? ` · key ${at + 1}` : ""}`),
  );
  fill(list, new Option("none"), ...options, new Option("A new class…"));
  list.selectedIndex = names().indexOf(chosen) + 1;
}

/** @param {number} position among the names, from 1 */
export function chooseName(position) {
  chosen = names()[position - 1] ?? null;
  show();
}

/** Returns whether a name was given. */
export async function askForName() {
  const given = await ask(
    "A new class",
    "Use it",
    [
      "Name",
      { name: "name", placeholder: "such as gentoo, or chick", required: true, maxLength: 200 },
    ],
    "Name three birds each of two classes, and birdsurvey names the rest.",
  );
  chosen = given?.name || chosen;
  listed = "";
  show();
  return Boolean(given?.name);
}

/** For a tool that is no use without a name. */
export function needName() {
  if (chosen === null && names().length) chooseName(1);
  else if (chosen === null) askForName();
}

list.onchange = () => {
  list.blur();
  if (list.selectedIndex === list.length - 1) askForName();
  else chooseName(list.selectedIndex);
};
totals.watch(show);
