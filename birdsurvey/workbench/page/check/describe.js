// What the page says of the plot that it shows.

/** @import { Plot } from "./plot.js" */
/** @import { Plots } from "./plots.js" */
import { button, byId, fill, select } from "../dom.js";
import { many } from "../words.js";

/** @type {(plot: Plot | null, plots: Plots, target: string, birds: number) => void} */
export function describe(plot, plots, target, birds) {
  const position = plots.position(plot);
  const answer = plot?.card.answer;
  const done = plots.ahead.length ? "" : "Every plot has been checked. Press Finish.";
  fill("task", plot ? task(plot, position, plots.checked.length, target) : done);
  byId("how").hidden = !plot;
  fill("image", plot?.card.image ?? "");
  fill(
    "accept-text",
    !plot ? "Accept" : answer && !plot.draft ? "Leave as it is" : `Accept ${birds}`,
  );
  fill("unsure-text", plot?.unsure ? "I can tell" : "Cannot tell");
  const header = /** @type {HTMLElement} */ (byId("task").closest("header"));
  header.className = answer ? "earlier" : plot && !plot.card.dots_shown ? "blind" : "";
  for (const id of ["accept", "unsure", "clear", "hide"]) button(id).disabled = !plot;
  button("undo").disabled = !plot?.canUndo;
  button("back").disabled = position === 0;
  byId("plot").dataset.plot = plot?.id ?? "";
  select("go").value = `${position}`;
}

/** @param {Plots} plots */
export function listChecked({ checked, ahead }) {
  const labels = checked.map(
    ({ count }, index) =>
      `Plot ${index + 1}: ${count === null ? "cannot tell" : many(count, "dot")}`,
  );
  labels.push(ahead.length ? "The next new plot" : "The end");
  select("go").replaceChildren(...labels.map((label, index) => new Option(label, `${index}`)));
}

/** @type {(plot: Plot, position: number, checked: number, target: string) => string} */
function task({ card }, position, checked, target) {
  if (!card.answer) {
    return card.dots_shown
      ? `Correct the dots: one on each of the ${target} inside the yellow line.`
      : `No dots from the model here. Mark all the ${target} inside the yellow line yourself.`;
  }
  const { observer, checked_at, unsure } = card.answer;
  const when = new Date(checked_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const what = unsure ? "could not tell here" : "checked it";
  return `An earlier plot, ${position + 1} of ${checked}. ${observer} ${what} on ${when}.`;
}
