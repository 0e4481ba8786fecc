// The order of the plots: all that are checked, and then those to come.

/** @import { Address, Card, Queue } from "./types.js" */
import { idOf, Plot } from "./plot.js";
import { call } from "./server.js";

const MOST_HELD = 40;

export class Plots {
  /** @type {Queue["checked"]} */
  checked = [];
  /** @type {Plot[]} */
  ahead = [];
  /** @type {Map<string, Plot>} */
  #held = new Map();

  /** @param {Queue} queue */
  follow({ checked, ahead }) {
    this.checked = checked;
    this.ahead = ahead.map((card) => this.hold(card));
    for (const plot of this.ahead) plot.load();
  }

  /** The plot of a card. Changes to it that the page holds are kept.
   * @param {Card} card */
  hold(card) {
    const held = this.#held.get(idOf(card));
    const plot = held ?? new Plot(card);
    if (held && !held.draft && card.answer) held.replace(card);
    this.#held.delete(plot.id);
    this.#held.set(plot.id, plot);
    for (const [id, old] of this.#held) {
      if (this.#held.size > MOST_HELD && !old.draft) this.#held.delete(id);
    }
    return plot;
  }

  /** A checked plot as it is stored now, whichever tab checked it.
   * @param {Address} address */
  async fetch({ plot, part }) {
    return this.hold(await call(`plots/${plot}?part=${part}`));
  }

  /** Its place among the checked, or the next after them.
   * @param {Plot | null} plot */
  position(plot) {
    const index = this.checked.findIndex((address) => idOf(address) === plot?.id);
    return index < 0 ? this.checked.length : index;
  }

  /** @param {number} position */
  async at(position) {
    const address = this.checked[position];
    return address ? this.fetch(address) : (this.ahead[0] ?? null);
  }
}
