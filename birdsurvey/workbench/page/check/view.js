// One plot on a canvas. Marks and outlines are in the image's own pixels.

/** @import { Plot } from "./plot.js" */
/** @import { Mark, Point } from "./types.js" */

const DRAG_PX = 5;

export class View {
  /** @type {Plot | null} */
  plot = null;
  dotsHidden = false;
  /** Where the pointer is, in the image.
   * @type {Point | null} */
  pointer = null;
  #scale = 1;
  #fitted = 1;
  /** @type {Point} */
  #shift = [0, 0];

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {(point: Point, removing: boolean) => void} onClick
   * @param {(mark: Mark) => string} colourOf
   */
  constructor(canvas, onClick, colourOf) {
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.colourOf = colourOf;
    new ResizeObserver(() => this.fit()).observe(canvas);
    /** @type {{ at: Point, shift: Point, dragged: boolean } | null} */
    let pressed = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      pressed = { at: [event.offsetX, event.offsetY], shift: this.#shift, dragged: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      if (pressed) {
        const [across, down] = [offsetX - pressed.at[0], offsetY - pressed.at[1]];
        pressed.dragged ||= Math.hypot(across, down) > DRAG_PX;
        if (pressed.dragged) this.#shift = [pressed.shift[0] + across, pressed.shift[1] + down];
      }
      const before = this.pointedAt;
      this.pointer = this.#inImage([offsetX, offsetY]);
      if (pressed?.dragged || this.pointedAt !== before) this.draw();
    };
    canvas.onpointerleave = () => {
      this.pointer = null;
    };
    canvas.onpointerup = () => {
      if (pressed && !pressed.dragged) onClick(this.#inImage(pressed.at), false);
      pressed = null;
    };
    canvas.oncontextmenu = (event) => {
      event.preventDefault();
      pressed = null;
      onClick(this.#inImage([event.offsetX, event.offsetY]), true);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), [event.offsetX, event.offsetY]);
    };
  }

  /** @param {Plot | null} plot */
  show(plot) {
    [this.plot, this.dotsHidden, this.pointer] = [plot, false, null];
    this.fit();
  }

  fit() {
    const { clientWidth, clientHeight } = this.canvas;
    if (this.plot && clientWidth) {
      const { x, y, width, height } = this.plot.card.shown;
      const scale = Math.min(clientWidth / width, clientHeight / height);
      this.#scale = this.#fitted = scale;
      this.#shift = [
        clientWidth / 2 - (x + width / 2) * scale,
        clientHeight / 2 - (y + height / 2) * scale,
      ];
    }
    this.draw();
  }

  /** @param {number} factor */
  zoom(factor, about = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    const [x, y] = this.#inImage([about[0], about[1]]);
    this.#scale = Math.min(Math.max(this.#scale * factor, this.#fitted / 2), this.#fitted * 16);
    this.#shift = [about[0] - x * this.#scale, about[1] - y * this.#scale];
    this.draw();
  }

  /** A dot lies well within its own bird, so that a click on the next bird never hits it. */
  get #radius() {
    return Math.min(Math.max(0.2 * (this.plot?.card.bird_px ?? 0) * this.#scale, 2.5), 9);
  }

  /** The position among the marks of the nearest within so many pixels of the screen, or -1.
   * @param {Point} point */
  markAt([x, y], reach = this.#radius + 0.5) {
    const distances = (this.plot?.marks ?? []).map((mark) => Math.hypot(mark[0] - x, mark[1] - y));
    const least = Math.min(...distances);
    return least * this.#scale <= reach ? distances.indexOf(least) : -1;
  }

  get pointedAt() {
    return this.pointer && !this.dotsHidden ? this.markAt(this.pointer) : -1;
  }

  /** @param {Point} point */
  isInside(point) {
    this.context.resetTransform();
    const outline = this.#path(this.plot?.card.outline ?? []);
    return this.context.isPointInPath(outline, ...this.#onCanvas(point), "evenodd");
  }

  draw() {
    const { canvas, context, plot } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!plot?.picture) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    const { shown, outline, area_outline } = plot.card;
    const [left, top] = this.#onCanvas([shown.x, shown.y]);
    const [width, height] = [shown.width * this.#scale, shown.height * this.#scale];
    context.drawImage(plot.picture, left, top, width, height);

    const around = this.#path(outline);
    around.rect(left, top, width, height);
    context.fillStyle = "rgb(0 0 0 / 30%)";
    context.fill(around, "evenodd");
    this.#stroke(this.#path(area_outline, false), "#00e5ff", 1);
    this.#stroke(this.#path(outline), "#ffd400", 1.5);
    const pointedAt = this.pointedAt;
    for (const [index, mark] of this.dotsHidden ? [] : plot.marks.entries()) {
      const ring = new Path2D();
      ring.arc(...this.#onCanvas(mark), this.#radius, 0, 2 * Math.PI);
      this.#stroke(ring, this.colourOf(mark), index === pointedAt ? 4 : 2);
    }
  }

  /** @type {(point: Point | Mark) => Point} */
  #onCanvas([x, y]) {
    return [x * this.#scale + this.#shift[0], y * this.#scale + this.#shift[1]];
  }

  /** @type {(point: Point) => Point} */
  #inImage([x, y]) {
    return [(x - this.#shift[0]) / this.#scale, (y - this.#shift[1]) / this.#scale];
  }

  /** @param {Point[][]} lines */
  #path(lines, closed = true) {
    const path = new Path2D();
    for (const line of lines) {
      path.moveTo(...this.#onCanvas(line[0]));
      for (const point of line) path.lineTo(...this.#onCanvas(point));
      if (closed) path.closePath();
    }
    return path;
  }

  /** With a dark rim, to show on snow as well as on rock.
   * @type {(path: Path2D, colour: string, width: number) => void} */
  #stroke(path, colour, width) {
    const { context } = this;
    [context.strokeStyle, context.lineWidth] = ["rgb(0 0 0 / 60%)", width + 1.5];
    context.stroke(path);
    [context.strokeStyle, context.lineWidth] = [colour, width];
    context.stroke(path);
  }
}
