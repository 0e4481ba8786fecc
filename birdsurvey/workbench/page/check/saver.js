// Storing answers and changed dots, one at a time, and saying truly what is saved.

/** @import { Plot } from "./plot.js" */
/** @import { Mark, Receipt } from "./types.js" */
import { fill } from "../dom.js";
import { call, SAVE_SECONDS } from "./server.js";

export class Saver {
  /** The round that the page's plots are of. */
  round = "";
  /** The plots with changes that are not accepted.
   * @type {Set<string>} */
  drafted = new Set();
  /** @type {Set<Plot>} */
  #unsent = new Set();
  /** @type {Set<Plot>} */
  #failed = new Set();
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();
  #waiting = 0;

  constructor() {
    addEventListener("beforeunload", (event) => {
      if (this.#waiting || this.#failed.size) event.preventDefault();
    });
  }

  /** Store a plot's dots as they are, so that no reload or restart loses them.
   * @param {Plot} plot */
  async keep(plot) {
    this.drafted[plot.draft ? "add" : "delete"](plot.id);
    if (this.#unsent.has(plot)) return;
    this.#unsent.add(plot);
    await this.#inTurn(plot, () => {
      this.#unsent.delete(plot);
      return this.#send("draft", plot, { marks: plot.draft });
    });
  }

  /** @type {(plot: Plot, marks: Mark[] | null, focus: number) => Promise<Receipt>} */
  answer(plot, marks, focus) {
    return this.#inTurn(plot, async () => {
      const receipt = await this.#send("answer", plot, { marks, focus });
      this.drafted.delete(plot.id);
      return receipt;
    });
  }

  /** Wait until every change is stored, or else throw. */
  async settle() {
    await this.#last;
    for (const plot of [...this.#failed]) await this.keep(plot);
  }

  describe() {
    const { size } = this.drafted;
    const whose = size === 1 ? "one plot" : `${size} plots`;
    let text = size
      ? `Changes to ${whose} are kept, but not yet accepted.`
      : "All answers are saved.";
    if (this.#failed.size) text = "Not saved.";
    fill("saved", this.#waiting ? "Saving…" : text);
  }

  /** @type {(path: string, plot: Plot, facts: object) => Promise<any>} */
  #send(path, { card }, facts) {
    const about = { plot: card.plot, part: card.part, replaces: card.answer?.key };
    return call(path, { ...about, round: this.round, ...facts }, SAVE_SECONDS);
  }

  /** @type {<T>(plot: Plot, write: () => Promise<T>) => Promise<T>} */
  async #inTurn(plot, write) {
    this.#waiting += 1;
    this.describe();
    const turn = this.#last.then(write);
    this.#last = turn.catch(() => {});
    try {
      const outcome = await turn;
      this.#failed.delete(plot);
      return outcome;
    } catch (error) {
      this.#failed.add(plot);
      throw error;
    } finally {
      this.#waiting -= 1;
      this.describe();
    }
  }
}
