// Telling the person: a passing word, a banner that stays, a question, and a task's progress.

import { action, byId, fill, make } from "./dom.js";
import { timeLeft } from "./words.js";

let timer = 0;

/** @param {string} words */
export function toast(words, bad = false) {
  Object.assign(byId("toast"), { textContent: words, hidden: false, className: bad ? "bad" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => byId("toast").setAttribute("hidden", ""), 1500 + 60 * words.length);
}

/** Without the command line's words, where it is easy. @param {unknown} error */
export const wordsOf = (error) =>
  (error instanceof Error ? error.message : String(error))
    .replace(
      "Choose another --out, or add --overwrite",
      "Choose another folder, or see More options",
    )
    .replace(
      "count again with --overwrite",
      "count again from Start, choosing to replace this count",
    )
    .replace(/^--([a-z-]+) /, (_, option) => `${option.replaceAll("-", " ")} `);

/** @param {unknown} error */
export const complain = (error) => toast(wordsOf(error), true);

/** No words take the banner away.
 * @param {string} name @param {string | null} words @param {[string, () => unknown][]} buttons */
export function banner(name, words, ...buttons) {
  const old = document.getElementById(`banner-${name}`);
  if (old?.firstChild?.textContent === words) return;
  old?.remove();
  if (!words) return;
  const actions = buttons.map(([text, act]) =>
    action(text, () => Promise.resolve().then(act).catch(complain)),
  );
  byId("banners").append(
    make("div", { id: `banner-${name}` }, make("span", {}, words), ...actions),
  );
}

/** @param {object} properties */
function fieldOf(properties) {
  const field = make("input", { autocomplete: "off" });
  Object.assign(field, properties);
  return field;
}

/**
 * A dialog of fields. Gives their values by name, or null if it is cancelled.
 * @param {string} title
 * @param {string} verb
 * @param {([string, Partial<HTMLInputElement>] | string)[]} parts fields, and lines of text
 * @returns {Promise<Record<string, string> | null>}
 */
export function ask(title, verb, ...parts) {
  const fields = parts.map((part) =>
    typeof part === "string"
      ? make("p", { className: "small" }, part)
      : make("label", {}, part[0], fieldOf(part[1])),
  );
  const cancel = action("Cancel", () => dialog.close());
  const confirm = make("button", { className: "main", value: "yes" }, verb);
  const buttons = make("p", { className: "row buttons" }, confirm, cancel);
  const form = make("form", { method: "dialog" }, make("h1", {}, title), ...fields, buttons);
  const dialog = make("dialog", {}, form);
  document.body.append(dialog);
  dialog.showModal();
  form.querySelector("input")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const values = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
      dialog.remove();
      resolve(dialog.returnValue ? Object.fromEntries(values) : null);
    };
  });
}

/** @param {Task | null | undefined} task */
export const isRunning = (task) => task?.state === "running" || task?.state === "stopping";

/** @param {string} id @param {Task | null | undefined} task @param {() => unknown} stop */
export function showProgress(id, task, stop) {
  const box = byId(id);
  box.hidden = !isRunning(task);
  if (!task || box.hidden) return;
  if (!box.firstChild) fill(box, make("span"), make("progress"), action("Stop", stop));
  const [words, bar] = box.children;
  const parts = [task.state === "stopping" ? "Stopping" : (task.stage ?? "Starting")];
  if (typeof task.share === "number") {
    bar.setAttribute("value", String(task.share));
    parts.push(`${Math.floor(100 * task.share)}%`);
    if (task.secondsLeft) parts.push(timeLeft(task.secondsLeft));
  } else bar.removeAttribute("value");
  words.className = bar.hasAttribute("value") ? "" : "waiting";
  words.textContent = parts.length > 1 ? parts.join(" · ") : `${parts[0]}…`;
}
