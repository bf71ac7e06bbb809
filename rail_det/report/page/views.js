// An asset's points from the side, along the track and from above.

import { cross, ring, scaleBar, surface } from "page/canvas.js";
import { GRID, PALE, SOFT } from "page/colours.js";

const HIGHEST_FROM_ABOVE_M = { stay: 1.2, other: 4.5 }; // what is higher would hide the foot

export class View {
  /** `axes` are the cloud's that run to the right and up. */
  constructor(canvas, title, axes) {
    Object.assign(this, { canvas, title, axes, isPlan: axes[1] === 1 });
  }

  /** The place under a pixel, in metres along the two axes. */
  placeAt(x, y) {
    return [(x - this.zero[0]) / this.scale, (this.zero[1] - y) / this.scale];
  }

  draw(scene) {
    const { pen, width, height } = surface(this.canvas),
      {
        isPlan,
        axes: [right, up],
      } = this;
    pen.fillStyle = SOFT;
    pen.fillText(this.title, 6, 14);
    if (!scene || !width) return;
    const [wide, middle] = right === 0 && !isPlan ? [scene.wide, scene.middle] : [3.2, 0];
    this.scale = isPlan
      ? Math.min(width, height) / 2 / scene.kind.viewRadius
      : Math.min(Math.max(height - 52, 20) / scene.tall, width / wide);
    this.zero = [width / 2 - middle * this.scale, isPlan ? height / 2 : height - 34];
    const project = (place) => [this.zero[0] + place[right] * this.scale, this.zero[1] - place[up] * this.scale];
    const highest = isPlan ? HIGHEST_FROM_ABOVE_M[scene.kind.stay ? "stay" : "other"] : Infinity;
    pen.fillStyle = GRID;
    if (!isPlan) pen.fillRect(0, this.zero[1], width, 1);
    for (const place of scene.points.filter(([, , z]) => z < highest)) {
      const [x, y] = project(place);
      pen.fillStyle = scene.isOwn(place) ? scene.colour : PALE;
      pen.fillRect(x - 1, y - 1, 2, 2);
    }
    for (const { place, colour, radius } of scene.feet) {
      cross(pen, ...project(place), colour);
      ring(pen, ...project(place), isPlan ? (radius ?? 0) * this.scale : 0);
      pen.stroke();
    }
    scaleBar(pen, this.scale, 6, height - 7, 24);
  }
}
