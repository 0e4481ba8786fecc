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
  const options = names().map((name, at) => new Option(`${name}${at < 9 ? `  (${at + 1})` : ""}`));
  fill(list, new Option("no name"), ...options, new Option("A new name…"));
  list.selectedIndex = names().indexOf(chosen) + 1;
}

/** @param {number} position among the names, from 1 */
export function chooseName(position) {
  chosen = names()[position - 1] ?? null;
  show();
}

export async function askForName() {
  const given = await ask(
    "A new name for birds",
    "Use it",
    [
      "Name",
      { name: "name", placeholder: "such as gentoo, or chick", required: true, maxLength: 200 },
    ],
    "Name three birds each of two kinds, and birdsurvey names the rest.",
  );
  chosen = given?.name || chosen;
  listed = "";
  show();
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
