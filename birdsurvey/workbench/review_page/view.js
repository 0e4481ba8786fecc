// One plot on a canvas. Marks and outlines are in the image's own pixels.

const DRAG_PX = 5;

export class View {
  plot = null;
  dotsHidden = false;

  constructor(canvas, onClick) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    new ResizeObserver(() => this.fit()).observe(canvas);
    let pressed = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      pressed = { at: [event.offsetX, event.offsetY], shift: this.shift, dragged: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!pressed || !this.plot) return;
      const moved = [event.offsetX - pressed.at[0], event.offsetY - pressed.at[1]];
      pressed.dragged ||= Math.hypot(...moved) > DRAG_PX;
      if (pressed.dragged) this.shift = pressed.shift.map((start, axis) => start + moved[axis]);
      this.draw();
    };
    canvas.onpointerup = () => {
      if (pressed && !pressed.dragged && this.plot) {
        onClick(pressed.at.map((at, axis) => (at - this.shift[axis]) / this.scale));
      }
      pressed = null;
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), [event.offsetX, event.offsetY]);
    };
  }

  show(plot) {
    this.plot = plot;
    this.fit();
  }

  fit() {
    const { clientWidth, clientHeight } = this.canvas;
    if (this.plot) {
      const { x, y, width, height } = this.plot.shown;
      this.scale = this.fitted = Math.min(clientWidth / width, clientHeight / height);
      this.shift = [
        clientWidth / 2 - (x + width / 2) * this.scale,
        clientHeight / 2 - (y + height / 2) * this.scale,
      ];
    }
    this.draw();
  }

  zoom(factor, about = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2]) {
    if (!this.plot) return;
    const scale = Math.min(Math.max(this.scale * factor, this.fitted / 2), this.fitted * 16);
    this.shift = this.shift.map((s, axis) => about[axis] - ((about[axis] - s) * scale) / this.scale);
    this.scale = scale;
    this.draw();
  }

  /** Small enough, in a crowd, to leave room for a click on the bird beside it. */
  get radius() {
    return Math.min(Math.max(0.2 * this.plot.bird_px * this.scale, 4), 9);
  }

  markAt([x, y]) {
    const distances = this.plot.marks.map((mark) => Math.hypot(mark[0] - x, mark[1] - y));
    const least = Math.min(...distances);
    return least * this.scale <= this.radius + 4 ? distances.indexOf(least) : -1;
  }

  isInside(point) {
    this.context.resetTransform();
    return this.context.isPointInPath(this.outline(), ...this.onCanvas(point), "evenodd");
  }

  onCanvas(point) {
    return point.map((at, axis) => at * this.scale + this.shift[axis]);
  }

  outline() {
    const path = new Path2D();
    for (const ring of this.plot.outline) {
      path.moveTo(...this.onCanvas(ring[0]));
      for (const point of ring) path.lineTo(...this.onCanvas(point));
      path.closePath();
    }
    return path;
  }

  draw() {
    const { canvas, context, plot } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    if (!plot) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    const { x, y, width, height } = plot.shown;
    const frame = [...this.onCanvas([x, y]), width * this.scale, height * this.scale];
    context.drawImage(plot.picture, ...frame);

    const around = this.outline();
    around.rect(...frame);
    context.fillStyle = "rgb(0 0 0 / 30%)";
    context.fill(around, "evenodd");
    this.stroke(this.outline(), "#ffd400", 1.5);
    if (this.dotsHidden) return;
    const dots = new Path2D();
    for (const [left, top] of plot.marks.map((mark) => this.onCanvas(mark))) {
      dots.moveTo(left + this.radius, top);
      dots.arc(left, top, this.radius, 0, 2 * Math.PI);
    }
    this.stroke(dots, "#ff2bd6", 2);
  }

  /** With a dark rim, to show on snow as well as on rock. */
  stroke(path, colour, width) {
    for (const [style, extra] of [["rgb(0 0 0 / 60%)", 1.5], [colour, 0]]) {
      this.context.strokeStyle = style;
      this.context.lineWidth = width + extra;
      this.context.stroke(path);
    }
  }
}
