// Mouse, trackpad, fingers and keys on a canvas, as drags, zooms and taps. Lengths are CSS pixels.

import { clamped } from "page/numbers.js";

const TAP_WITHIN = 4;
const WHEEL_UNITS = [1, 33, 400]; // pixels in a step of each `deltaMode`
const ZOOM_A_PIXEL = 0.0026; // a mouse's notch of 100 gives 1.3 times
const PINCH_GAIN = 4; // a trackpad sends a pinch as small wheel steps with Ctrl
const MOST_A_STEP = 150;
const KEY_STEP = 24;

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

/** The middle of the pointers that are down, and how far they lie from it. */
function grip(pointers) {
  const places = [...pointers.values()];
  const [x, y] = [0, 1].map((axis) => places.reduce((sum, place) => sum + place[axis], 0) / places.length);
  return { x, y, spread: Math.hypot(places[0][0] - x, places[0][1] - y) };
}

/** `keys` says whether the arrows and signs are the canvas's while it has the focus. */
export function listen(canvas, { drag, zoom, tap = () => {}, keys = () => true }) {
  const pointers = new Map();
  let travelled = 0;
  const placeOf = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * WHEEL_UNITS[event.deltaMode] * (event.ctrlKey ? PINCH_GAIN : 1);
    zoom(Math.exp(-ZOOM_A_PIXEL * clamped(pixels, -MOST_A_STEP, MOST_A_STEP)), ...placeOf(event));
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, placeOf(event));
    if (event.isTrusted) canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip(pointers),
      after = grip(pointers.set(event.pointerId, placeOf(event)));
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    drag(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) zoom(after.spread / before.spread, after.x, after.y);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled < TAP_WITHIN) tap(...placeOf(event));
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("keydown", (event) => {
    const [arrow, factor] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
    if (!(arrow || factor) || event.ctrlKey || event.metaKey || event.altKey || !keys()) return;
    event.preventDefault();
    if (arrow) drag(-arrow[0] * KEY_STEP, -arrow[1] * KEY_STEP);
    else zoom(factor);
  });
}
