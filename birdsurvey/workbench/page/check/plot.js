// One plot: what is stored of it, and the person's changes to that.

/** @import { Address, Card, Mark } from "./types.js" */
import { request } from "./server.js";

/** @param {Address} address */
export const idOf = ({ plot, part }) => (part ? `${plot}.${part}` : `${plot}`);

export class Plot {
  /** @type {ImageBitmap | null} */
  picture = null;
  /** @type {Promise<void> | null} */
  #loading = null;
  /** @type {(Mark[] | null)[]} */
  #history = [];

  /** @param {Card} card */
  constructor(card) {
    this.id = idOf(card);
    this.card = card;
    /** The dots as the person has changed them, until they accept the plot. */
    this.draft = card.draft;
    if (this.draft) this.#history.push(null);
  }

  get marks() {
    return this.draft ?? this.card.marks;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Whether "cannot tell" is the person's last word on it. */
  get unsure() {
    return Boolean(this.card.answer?.unsure) && !this.draft;
  }

  /** @param {Mark[]} marks */
  change(marks) {
    this.#history.push(this.draft);
    this.draft = marks;
  }

  undo() {
    this.draft = this.#history.pop() ?? null;
  }

  /** Take what is now stored. Undo brings back the dots that were not.
   * @type {(card: Card, unstored?: Mark[] | null) => void} */
  replace(card, unstored) {
    this.card = card;
    this.draft = null;
    this.#history = unstored ? [unstored] : [];
  }

  /** Fetch and decode the picture, once. */
  load() {
    const { plot, part } = this.card;
    this.#loading ??= request(`pictures/${plot}.jpg?part=${part}`).then(async (response) => {
      this.picture = await createImageBitmap(await response.blob());
    });
    this.#loading.catch(() => {
      this.#loading = null;
    });
    return this.#loading;
  }
}
