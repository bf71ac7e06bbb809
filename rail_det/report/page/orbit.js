// Clouds that can be turned and zoomed. Several canvases may share one camera.

import { cross, oncePerFrame, scaleBar, surface } from "page/canvas.js";
import { GRID, PALE, RAILS, SOFT } from "page/colours.js";
import { whenResized } from "page/dom.js";
import { listen } from "page/gestures.js";
import { clamped } from "page/numbers.js";

const START = { yaw: 0.6, pitch: 0.3, zoom: 1 };
const RADIANS_A_PIXEL = 0.01;
const ZOOMS = [0.4, 25];
const GRID_M = [-2, -1, 0, 1, 2];

export class Orbit {
  /** `keys` says whether the arrows turn it while it has the focus. */
  constructor(canvases, keys = () => true) {
    Object.assign(this, START, { canvases, scenes: [], titles: [] });
    this.redraw = oncePerFrame(() => {
      for (const [n, canvas] of canvases.entries()) this.draw(canvas, this.scenes[n], this.titles[n]);
    });
    for (const canvas of canvases) {
      listen(canvas, {
        drag: (dx, dy) =>
          this.set({
            yaw: this.yaw + dx * RADIANS_A_PIXEL,
            pitch: clamped(this.pitch + dy * RADIANS_A_PIXEL, -0.3, Math.PI / 2),
          }),
        zoom: (factor) => this.set({ zoom: clamped(this.zoom * factor, ...ZOOMS) }),
        keys: () => keys() && canvas.matches(":focus-visible"),
      });
      canvas.ondblclick = () => this.set(START);
      whenResized(canvas, this.redraw);
    }
  }

  set(values) {
    Object.assign(this, values).redraw();
  }

  draw(canvas, scene, title = "") {
    const { pen, width, height } = surface(canvas);
    pen.fillStyle = SOFT;
    pen.fillText(title, 6, 14);
    if (!scene || !width) return;
    const [tall, wide] = ["tall", "wide"].map((name) => Math.max(...this.scenes.map((one) => one?.[name] ?? 0)));
    const scale = this.zoom * Math.min(Math.max(height - 30, 20) / (tall + 1), width / (wide + 2));
    // It zooms towards the foot, which is what a reviewer judges.
    const centre = [this.scenes.findLast(Boolean).middle, 0, tall / 2 - 0.4].map((one) => one / Math.max(1, this.zoom));
    const [cos, sin, level, tilt] = [
      Math.cos(this.yaw),
      Math.sin(this.yaw),
      Math.cos(this.pitch),
      Math.sin(this.pitch),
    ];
    const project = (place) => {
      const [x, y, z] = place.map((value, axis) => value - centre[axis]),
        away = x * sin + y * cos;
      return [
        width / 2 + (x * cos - y * sin) * scale,
        height / 2 + 6 - (z * level + away * tilt) * scale,
        away * level - z * tilt,
      ];
    };
    const line = (from, to, colour) => {
      pen.strokeStyle = colour;
      pen.stroke(new Path2D(`M${project(from).slice(0, 2)}L${project(to).slice(0, 2)}`));
    };
    for (const at of GRID_M) {
      line([at, GRID_M[0], 0], [at, GRID_M.at(-1), 0], GRID);
      line([GRID_M[0], at, 0], [GRID_M.at(-1), at, 0], at ? GRID : `${RAILS}60`);
    }
    const size = clamped(scale / 25, 1.6, 3.5),
      farthestFirst = scene.points.map((place) => [...project(place), scene.isOwn(place)]).sort((a, b) => b[2] - a[2]);
    for (const [n, [x, y, , own]] of farthestFirst.entries()) {
      Object.assign(pen, {
        fillStyle: own ? scene.colour : PALE,
        globalAlpha: 0.45 + (0.55 * n) / farthestFirst.length,
      });
      pen.fillRect(x - size / 2, y - size / 2, size, size);
    }
    pen.globalAlpha = 1;
    for (const { place, colour } of scene.feet) cross(pen, ...project(place).slice(0, 2), colour);
    scaleBar(pen, scale, 6, height - 7, 24);
  }
}
