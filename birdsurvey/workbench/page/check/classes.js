// The names that a bird may be given, and the one that is chosen.

/** @import { BirdClass, Mark, Point } from "./types.js" */
import { byId } from "../dom.js";

const UNNAMED = "#ff2bd6";

export class Classes {
  /** @type {BirdClass[]} */
  all = [];
  /** @type {string | null} */
  chosen = null;

  /** @param {BirdClass[]} all */
  show(all) {
    this.all = all;
    byId("classes").hidden = byId("naming").hidden = !all.length;
    byId("classes").replaceChildren(...all.map((each, index) => this.#button(each, index)));
  }

  /** @param {string | null} name */
  choose(name) {
    this.chosen = name;
    this.all.forEach((each, index) => {
      byId("classes").children[index].ariaPressed = String(each.name === name);
    });
  }

  /** @type {(point: Point | Mark) => Mark} */
  markAt([x, y]) {
    return this.chosen ? [x, y, this.chosen] : [x, y];
  }

  /** @param {Mark} mark */
  colourOf(mark) {
    return this.#of(mark)?.colour ?? UNNAMED;
  }

  /** Those of a class that is left out do not count.
   * @param {Mark[]} marks */
  count(marks) {
    return marks.filter((mark) => !this.#of(mark)?.left_out).length;
  }

  /** @param {Mark} mark */
  #of(mark) {
    return this.all.find(({ name }) => name === mark[2]);
  }

  /** @type {(each: BirdClass, index: number) => HTMLElement} */
  #button({ name, colour, left_out }, index) {
    const [button, swatch, key] = ["button", "span", "kbd"].map((tag) =>
      document.createElement(tag),
    );
    swatch.className = "swatch";
    swatch.style.background = colour;
    key.textContent = index < 9 ? `${index + 1}` : "";
    button.append(swatch, `${name}${left_out ? " (not counted)" : ""} `, key);
    button.ariaPressed = String(name === this.chosen);
    button.onclick = () => this.choose(name === this.chosen ? null : name);
    return button;
  }
}
