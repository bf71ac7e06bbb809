// The line from above, turned to run across the page.

import { Backdrop } from "page/backdrop.js";
import { cross, oncePerFrame, ring, scaleBar, surface } from "page/canvas.js";
import { INK } from "page/colours.js";
import { data } from "page/data.js";
import { byId, whenResized } from "page/dom.js";
import { listen } from "page/gestures.js";
import { clamped } from "page/numbers.js";

const CLOSEST = 120; // pixels a metre
const PICKED_WITHIN = 12; // pixels
const SHORTEST_ARROW = 22;

export class Plan {
  /**
   * `marks` gives the places to mark, and `style` each one's `colour`; and whether it is `hollow` or `large`, where it
   * came `from`, and the `line` that it stands for. `onPick` gets the mark that was clicked, or null, and the place.
   */
  constructor(marks, style, onPick) {
    const [first, last] = [data.routes[0][0], data.routes[0].at(-1)];
    Object.assign(this, { canvas: byId("plan"), marks, style, selected: null, aiming: false });
    this.turn = Math.atan2(last[1] - first[1], last[0] - first[0]);
    this.redraw = oncePerFrame(() => this.draw());
    this.backdrop = new Backdrop(this.redraw);
    this.fit();
    listen(this.canvas, {
      drag: (dx, dy) => this.pan(-dx, -dy),
      zoom: (...step) => this.zoom(...step),
      tap: (x, y) => onPick(this.markAt(x, y), this.toMap(x, y)),
      keys: () => !this.aiming && this.canvas.matches(":focus-visible"),
    });
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("fit").onclick = () => this.fit();
    whenResized(this.canvas, () => matchMedia("screen").matches && (this.isWhole ? this.fit() : this.redraw()));
    addEventListener("beforeprint", () => this.drawWhole());
    addEventListener("afterprint", this.redraw);
  }

  /** Paper gets the whole line, whatever the screen shows. */
  drawWhole() {
    const { centre, scale, isWhole, selected, redraw } = this;
    Object.assign(this, { selected: null, redraw: () => {} }).fit();
    this.draw();
    Object.assign(this, { centre, scale, isWhole, selected, redraw });
  }

  get matrix() {
    return new DOMMatrix()
      .translate(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2)
      .scale(this.scale, -this.scale)
      .rotate((-this.turn * 180) / Math.PI)
      .translate(-this.centre.x, -this.centre.y);
  }

  toMap(x, y) {
    return this.matrix.inverse().transformPoint({ x, y });
  }

  markAt(x, y) {
    const at = this.toMap(x, y),
      apart = (mark) => Math.hypot(mark.east - at.x, mark.north - at.y) * this.scale;
    return this.marks().reduce(
      (best, mark) => (apart(mark) < (best ? apart(best) : PICKED_WITHIN) ? mark : best),
      null,
    );
  }

  /** Show the whole line. */
  fit() {
    const [cos, sin] = [Math.cos(this.turn), Math.sin(this.turn)],
      low = [Infinity, Infinity],
      high = [-Infinity, -Infinity];
    for (const [x, y] of [...data.routes, ...data.corridor, ...data.gaps].flat()) {
      for (const [n, value] of [x * cos + y * sin, y * cos - x * sin].entries()) {
        [low[n], high[n]] = [Math.min(low[n], value), Math.max(high[n], value)];
      }
    }
    const [u, v] = low.map((value, n) => (value + high[n]) / 2),
      room = [this.canvas.clientWidth - 90, this.canvas.clientHeight - 40];
    this.widest = Math.min(...room.map((pixels, n) => Math.max(pixels, 20) / (high[n] - low[n])));
    this.look({ x: u * cos - v * sin, y: u * sin + v * cos }, this.widest);
    this.isWhole = true;
  }

  look(centre, scale = this.scale) {
    Object.assign(this, { centre, scale: clamped(scale, this.widest / 4, CLOSEST), isWhole: false });
    this.redraw();
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const before = this.toMap(x, y);
    this.look(this.centre, this.scale * factor);
    const after = this.toMap(x, y);
    this.look({ x: this.centre.x + before.x - after.x, y: this.centre.y + before.y - after.y });
  }

  pan(dx, dy) {
    this.look(this.toMap(this.canvas.clientWidth / 2 + dx, this.canvas.clientHeight / 2 + dy));
  }

  /** Ring a mark, and bring it into view at `scale` if that is given, or else if it is out of view. */
  show(mark, scale) {
    this.selected = mark;
    const place = mark && { x: mark.east, y: mark.north },
      at = mark && this.matrix.transformPoint(place);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (mark && (scale || at.x < 20 || at.y < 10 || at.x > width - 20 || at.y > height - 10)) this.look(place, scale);
    this.redraw();
  }

  draw() {
    const { pen, width, height } = surface(this.canvas),
      { matrix, scale, centre } = this,
      { a, b, c, d, e, f } = matrix;
    const project = (x, y) => [a * x + c * y + e, b * x + d * y + f];
    const view = { matrix, project, scale, centre, width, height, reach: Math.hypot(width, height) / 2 / scale };
    this.backdrop.draw(pen, view);
    // The large ones come last, so that no other hides them.
    const styled = this.marks().map((mark) => [mark, this.style(mark)]);
    for (const large of [false, true]) {
      for (const [mark, style] of styled) if (Boolean(style.large) === large) drawMark(pen, view, mark, style);
    }
    pen.strokeStyle = INK;
    if (this.selected) {
      ring(pen, ...project(this.selected.east, this.selected.north), 10);
      pen.stroke();
    }
    if (this.aiming) cross(pen, width / 2, height / 2, INK, 16);
    scaleBar(pen, scale, 14, height - 12, 60);
    pen.translate(width - 26, 28);
    pen.rotate(this.turn);
    pen.fill(new Path2D("M0 -11L5 8L0 4L-5 8z"));
    pen.fillText("N", -4, -14);
    Object.assign(this.canvas.dataset, { scale, centre: [centre.x, centre.y] });
  }
}

function drawMark(pen, { project, scale, width, height }, mark, { colour, hollow, large, from, line }) {
  const [x, y] = project(mark.east, mark.north),
    radius = large ? 5 : clamped(scale * 2.6, 2, 5);
  if (!line && (x < -200 || y < -200 || x > width + 200 || y > height + 200)) return;
  pen.fillStyle = pen.strokeStyle = colour;
  if (line) {
    pen.save();
    Object.assign(pen, { lineWidth: 7, globalAlpha: 0.45 });
    pen.stroke(new Path2D(`M${line.map((place) => project(...place)).join("L")}`));
    pen.restore();
  }
  if (from) drawArrow(pen, project(from[0], from[1]), [x, y], radius);
  ring(pen, x, y, radius);
  if (hollow) pen.stroke();
  else pen.fill();
}

/** From a ring at the old place. One that is too short to see is drawn longer, without the ring. */
function drawArrow(pen, [x0, y0], [x1, y1], radius) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  pen.save();
  pen.lineWidth = 1.6;
  pen.translate(x1, y1);
  pen.rotate(Math.atan2(y1 - y0, x1 - x0));
  pen.stroke(new Path2D(`M${radius - Math.max(length, SHORTEST_ARROW + radius)} 0H${-radius}m-6 -4l6 4l-6 4`));
  ring(pen, -length, 0, radius);
  if (length > SHORTEST_ARROW) pen.stroke();
  pen.restore();
}
