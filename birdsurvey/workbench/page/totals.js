// The totals of this tab's result, and what they depend on.

import { get, oneAtATime } from "./api.js";
import { ownResult, state } from "./state.js";
import { Watched } from "./watched.js";

/** The picture that the map shows. */
export const view = new Watched(/** @type {View | null} */ (null));
/** A threshold that is being tried, and is not saved. */
export const trying = new Watched(/** @type {number | null} */ (null));
export const totals = new Watched(/** @type {Totals | null} */ (null));

/** @param {Totals} fresh */
export function takeTotals(fresh) {
  if (fresh.stamp >= (totals.value?.stamp ?? 0)) totals.set(fresh);
}

/** A failure needs no word here: the state tells of it, and asks again. */
export const loadTotals = oneAtATime(() =>
  get("totals", { view: view.value?.key, threshold: trying.value }).then(takeTotals, () => {}),
);

/** @param {string | null} label */
export const colourOf = (label) =>
  totals.value?.classes.find((each) => each.name === label)?.colour ?? "#ffffff";

view.watch(loadTotals);
trying.watch(loadTotals);
state.watch((now, before) => {
  const result = ownResult(now);
  if (!result) return;
  if (totals.value && !ownResult(before))
    location.reload(); // It was closed, and opened anew.
  else if (result.stamp !== totals.value?.stamp) loadTotals();
});
