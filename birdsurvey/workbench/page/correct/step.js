// Correct: choosing a tool, and the keys.

import { advise, button, byId, fill, isTyping } from "../dom.js";
import { showMap } from "../map/step.js";
import { pickPolygons } from "../picker.js";
import { save, waiting } from "../saving.js";
import { totals, view } from "../totals.js";
import { askForName, chooseName, needName } from "./naming.js";
import { finishOutline, panning, tool } from "./pointer.js";
import { clearSketch, dropCorner, isSketching } from "./sketch.js";
import { dropThreshold } from "./threshold.js";
import { countInFull, TOOLS } from "./tools.js";

const buttons = [...byId("tools").querySelectorAll("button")].filter((each) => each.dataset.tool);
let lastTool = "add";

/** @param {string} name "" for none */
function choose(name) {
  const chosen = TOOLS[name] ?? null;
  lastTool = name || lastTool;
  tool.set(chosen);
  for (const each of buttons) each.ariaPressed = String(each.dataset.tool === name);
  byId("map").dataset.tool = name;
  byId("naming").hidden = !chosen?.names;
  byId("whole-picture").hidden = name !== "complete";
  fill("hint", chosen?.hint);
  if (name.startsWith("name")) needName();
}

export function enterCorrect() {
  byId("map-step").classList.add("correct");
  choose(lastTool.startsWith("name") ? "add" : lastTool);
  const words = "Mend what you notice. If the same mistake is everywhere, teach it away.";
  advise("map-next", words, ["teach", "Teach"], ["check", "Skip to Check"]);
  return showMap();
}

export function leaveCorrect() {
  byId("map-step").classList.remove("correct");
  choose("");
  dropThreshold();
}

/** @param {"undo" | "redo"} route */
function takeBack(route) {
  dropThreshold();
  if (totals.value?.[route] || waiting.value.length) save({ route });
}

/** @param {KeyboardEvent} event @returns {(() => unknown) | undefined} */
function actionOf(event) {
  const key = event.key.toLowerCase();
  if (isSketching() && ["z", "backspace"].includes(key)) return dropCorner;
  if (key === "z") return () => takeBack(event.shiftKey ? "redo" : "undo");
  if (key === "y") return () => takeBack("redo");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === " " && tool.value?.by === "lasso") return () => panning.set(true);
  if (key === "escape") return clearSketch;
  if (key === "enter" && isSketching()) return finishOutline;
  if (/^[1-9]$/.test(key)) return () => chooseName(Number(key));
  const name = Object.keys(TOOLS).find((each) => TOOLS[each].key === key);
  return name ? () => choose(name) : undefined;
}

addEventListener("keydown", (event) => {
  const act = tool.value && !isTyping(event) && actionOf(event);
  if (!act) return;
  event.preventDefault();
  if (!event.repeat) act();
});
addEventListener("keyup", (event) => event.key === " " && panning.set(false));

for (const each of buttons) each.onclick = () => choose(each.dataset.tool ?? "");
for (const route of /** @type {const} */ (["undo", "redo"])) {
  button(route).onclick = () => takeBack(route);
  totals.watch((now) => {
    button(route).disabled = !now?.[route];
    button(route).title = now?.[route] ?? "";
  });
}
for (const polygons of ["areas", "exclude"]) {
  byId(`load-${polygons}`).onclick = async () => {
    const file = await pickPolygons();
    if (file) save({ route: "outline", kind: "load", polygons, path: file.path });
  };
}
byId("new-class").onclick = async () => (await askForName()) && choose("name");
byId("whole-picture").onclick = () => {
  const { width = 0, height = 0 } = view.value ?? {};
  countInFull([
    [0, 0],
    [width, 0],
    [width, height],
    [0, height],
  ]);
};
