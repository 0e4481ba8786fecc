// Choosing a folder or a file, on this computer or on S3.

import { get } from "./api.js";
import { button, byId, fill, input, make, small } from "./dom.js";
import { wordsOf } from "./notices.js";
import { number } from "./words.js";

/**
 * @typedef {object} Wish
 * @property {string} title
 * @property {string} hint
 * @property {string} files the kind of file to show
 * @property {Entry["kind"][]} takes
 */

const dialog = /** @type {HTMLDialogElement} */ (byId("picker"));
const lastFolder = () => sessionStorage.getItem("folder") ?? "";

/** It outlives the opening of a result, which loads the page anew. @param {string} folder */
export const pickNextFrom = (folder) => sessionStorage.setItem("folder", folder);

/** @param {Wish} wish @returns {Promise<Entry | null>} */
export function pick(wish) {
  /** @type {Entry | null} */
  let chosen = null;

  /** @param {Entry} entry */
  function choose(entry) {
    chosen = entry;
    dialog.close();
  }

  /** @param {Entry} entry */
  function row(entry) {
    const taken = entry.kind !== "folder" && wish.takes.includes(entry.kind);
    const onclick = () => (taken ? choose(entry) : go(entry.path));
    const tag = ["result", "trend"].includes(entry.kind) ? entry.kind : null;
    const note = tag && make("span", { className: "small" }, tag);
    return make("button", { type: "button", className: entry.kind, onclick }, entry.name, note);
  }

  /** @param {string} path */
  async function go(path) {
    let found;
    try {
      found = await get("folder", { path, wanted: wish.files });
    } catch (error) {
      fill("picker-error", wordsOf(error));
      if (path && path === lastFolder()) await go("");
      return;
    }
    const named = (/** @type {string} */ at) => ({ path: at, name: at.split("/").pop() || at });
    if (found.file && wish.takes.includes("file")) {
      choose({ ...named(found.file), kind: "file" });
      return;
    }
    const here = { ...named(found.path), kind: found.kind };
    input("picker-path").value = found.path;
    pickNextFrom(found.path);
    fill("picker-error");
    fill("picker-places", ...found.places.map(row));
    fill(
      "picker-entries",
      ...found.entries.map(row),
      found.more > 0 && small(`and ${number(found.more)} more`),
      !found.entries.length && small("There is nothing of that kind in this folder."),
    );
    byId("picker-entries").scrollTop = 0;
    button("picker-up").disabled = !found.parent;
    button("picker-up").onclick = () => go(found.parent);
    button("picker-choose").hidden = !wish.takes.includes(found.kind);
    button("picker-choose").onclick = () => choose(here);
    fill("picker-choose", `Use ${found.kind === "folder" ? "the folder " : ""}${here.name}`);
  }

  fill("picker-title", wish.title);
  fill("picker-hint", wish.hint);
  fill("picker-entries");
  button("picker-choose").hidden = true;
  button("picker-cancel").onclick = () => dialog.close();
  byId("picker-go").onsubmit = (event) => {
    event.preventDefault();
    go(input("picker-path").value);
  };
  go(lastFolder()).then(() => dialog.showModal());
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(chosen);
  });
}

export const pickPolygons = () =>
  pick({
    title: "Choose a file of outlines",
    hint: "GeoPackage, Shapefile, KML or GeoJSON.",
    files: "polygons",
    takes: ["file"],
  });
