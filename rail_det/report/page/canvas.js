// What every canvas draws.

import { INK } from "page/colours.js";
import { roundStep } from "page/numbers.js";

/** A canvas's context in CSS pixels, cleared, with its size. */
export function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

/** `scale` is in pixels a metre, and the bar is at least `least` pixels long. */
export function scaleBar(pen, scale, x, y, least) {
  const metres = roundStep(least / scale);
  pen.fillStyle = INK;
  pen.fillRect(x, y, metres * scale, 2);
  pen.fillText(
    metres >= 1000 ? `${metres / 1000} km` : metres >= 1 ? `${metres} m` : `${Math.round(metres * 100)} cm`,
    x,
    y - 4,
  );
}

export function ring(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

export function cross(pen, x, y, colour = INK, reach = 9) {
  pen.strokeStyle = colour;
  pen.stroke(new Path2D(`M${x - reach} ${y}h${2 * reach}M${x} ${y - reach}v${2 * reach}`));
}

/** A function that asks for `draw` to run once, before the next frame. */
export function oncePerFrame(draw) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}
