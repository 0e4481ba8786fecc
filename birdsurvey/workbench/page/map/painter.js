// How dots, density and outlines look.

import { colourOf } from "../totals.js";
import { number } from "../words.js";

const RIM = "rgb(0 0 0 / 65%)";
const RAMP = [
  [255, 225, 60],
  [240, 70, 40],
  [180, 0, 160],
];
const MOST_NAMES = 300;

export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {import("leaflet").LatLngBounds} box @param {number} scale */
  constructor(canvas, box, scale) {
    this.scale = scale;
    /** @type {Point} */
    this.corner = [box.getWest(), box.getSouth()];
    const width = Math.round((box.getEast() - box.getWest()) * scale * devicePixelRatio);
    const height = Math.round((box.getNorth() - box.getSouth()) * scale * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.context.reset();
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.lineJoin = "round";
  }

  /** @param {number} x @param {number} y @returns {Point} */
  place(x, y) {
    return [(x - this.corner[0]) * this.scale, (y - this.corner[1]) * this.scale];
  }

  /** A person's dot has a white rim. @param {Dot[]} dots @param {number} leastRadius */
  dots(dots, leastRadius) {
    /** @type {Map<string, HTMLCanvasElement>} */
    const stamps = new Map();
    for (const { x, y, size, label, byPerson } of dots) {
      const radius =
        Math.round(2 * Math.min(Math.max(0.1 * size * this.scale + 1.6, leastRadius), 6)) / 2;
      const key = `${radius} ${byPerson} ${label}`;
      const stamp = stamps.get(key) ?? stampOf(radius, colourOf(label), byPerson);
      stamps.set(key, stamp);
      const [[left, top], side] = [this.place(x, y), stamp.width / devicePixelRatio];
      this.context.drawImage(stamp, left - side / 2, top - side / 2, side, side);
    }
  }

  /** @param {Density} density */
  density({ corner, cell, columns, levels }) {
    const text = atob(levels);
    const image = new ImageData(columns, text.length / columns);
    for (let at = 0; at < text.length; at++) {
      const level = text.charCodeAt(at) / 256;
      if (!level) continue;
      const [step, share] = [Math.floor(2 * level), (2 * level) % 1];
      const colour = RAMP[step].map((low, band) => low + share * (RAMP[step + 1][band] - low));
      image.data.set([...colour, 130 + 100 * level], 4 * at);
    }
    const grid = new OffscreenCanvas(image.width, image.height);
    grid.getContext("2d")?.putImageData(image, 0, 0);
    const side = cell * this.scale;
    this.context.drawImage(grid, ...this.place(...corner), side * grid.width, side * grid.height);
  }

  /** Dims the ground that this picture does not count. @param {View} view @param {Outline[]} counted */
  veil(view, counted) {
    const path = this.path(counted);
    path.rect(...this.place(0, 0), view.width * this.scale, view.height * this.scale);
    this.context.fillStyle = "rgb(18 23 27 / 55%)";
    this.context.fill(path, "evenodd");
  }

  /** @param {Outlines} outlines */
  outlines({ areas, leftOut, whole }) {
    this.context.fillStyle = "rgb(18 23 27 / 55%)";
    for (const outline of leftOut) this.context.fill(this.path([outline]), "evenodd");
    this.stroke(this.path(leftOut), "#ff8a7a", [7, 5]);
    this.stroke(this.path(whole), "#5fd6a4", [2, 5]);
    this.stroke(this.path(areas), "#4de1ff", []);
  }

  /**
   * Each colony's name and count, above it, where no other name is in the way.
   * @param {Outline[]} areas @param {Totals["areas"]} totals @param {import("leaflet").LatLngBounds} shown
   */
  names(areas, totals, shown) {
    const { context } = this;
    const byIndex = new Map(totals.map((total) => [total.index, total]));
    /** @type {DOMRect[]} */
    const taken = [];
    Object.assign(context, { font: "600 13px system-ui, sans-serif", textBaseline: "middle" });
    for (const { index, rings } of areas) {
      const total = byIndex.get(index);
      const seen = onScreen(rings, shown);
      if (!total || !seen || taken.length > MOST_NAMES) continue;
      const best = total.checked?.estimate ?? total.count;
      const words = `${total.name.slice(0, 40)}${best === null ? "" : `: ${number(best)}`}`;
      const top = Math.max(seen.top - 14 / this.scale, shown.getSouth() + 24 / this.scale);
      const [x, y] = this.place(seen.middle, top);
      const width = context.measureText(words).width + 14;
      const [first, last] = [shown.getWest(), shown.getEast()].map((at) => this.place(at, 0)[0]);
      const left = Math.min(Math.max(x - width / 2, first + 4), last - width - 4);
      const box = new DOMRect(left, y - 11, width, 22);
      if (taken.some((other) => overlap(other, box))) continue;
      taken.push(box);
      context.beginPath();
      context.roundRect(box.x, box.y, box.width, box.height, 6);
      context.fillStyle = "rgb(12 16 20 / 82%)";
      context.fill();
      context.fillStyle = "#fff";
      context.fillText(words, box.x + 7, y + 1);
    }
  }

  /** @param {Outline[]} outlines */
  path(outlines) {
    const path = new Path2D();
    for (const ring of outlines.flatMap((outline) => outline.rings)) {
      path.moveTo(...this.place(...ring[0]));
      for (const point of ring) path.lineTo(...this.place(...point));
    }
    return path;
  }

  /** With a dark rim, to show on snow as on rock. @param {Path2D} path @param {string} colour @param {number[]} dashes */
  stroke(path, colour, dashes) {
    Object.assign(this.context, { strokeStyle: RIM, lineWidth: 3.5 }).stroke(path);
    this.context.setLineDash(dashes);
    Object.assign(this.context, { strokeStyle: colour, lineWidth: 1.75 }).stroke(path);
    this.context.setLineDash([]);
  }
}

/** @param {number} radius @param {string} colour @param {boolean} byPerson */
function stampOf(radius, colour, byPerson) {
  const stamp = document.createElement("canvas");
  stamp.width = stamp.height = Math.ceil((2 * radius + 6) * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (stamp.getContext("2d"));
  const rims = byPerson ? [RIM, "#fff"] : [RIM];
  for (const [index, style] of [...rims, colour].entries()) {
    const extra = (rims.length - index) * Math.min(radius / 3, 1.3);
    context.beginPath();
    context.arc(stamp.width / 2, stamp.width / 2, (radius + extra) * devicePixelRatio, 0, 7);
    context.fillStyle = style;
    context.fill();
  }
  return stamp;
}

/** The top and the middle of what the screen shows of an outline's box.
 * @param {Point[][]} rings @param {import("leaflet").LatLngBounds} shown */
function onScreen(rings, shown) {
  const [xs, ys] = [0, 1].map((axis) => rings.flat().map((point) => point[axis]));
  const left = Math.max(Math.min(...xs), shown.getWest());
  const right = Math.min(Math.max(...xs), shown.getEast());
  const top = Math.max(Math.min(...ys), shown.getSouth());
  const bottom = Math.min(Math.max(...ys), shown.getNorth());
  return left < right && top < bottom ? { top, middle: (left + right) / 2 } : null;
}

/** @param {DOMRect} one @param {DOMRect} other */
const overlap = (one, other) =>
  one.left < other.right &&
  other.left < one.right &&
  one.top < other.bottom &&
  other.top < one.bottom;
