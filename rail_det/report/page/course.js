// How much a track or a wire has changed, against chainage.

import { BAD, GRID, SOFT, WIRE } from "page/colours.js";
import { Drawing } from "page/drawing.js";
import { roundStep, ticks } from "page/numbers.js";

const MARGINS = { left: 44, right: 14, top: 24, bottom: 32 };

/** A stretch's `course` has rows of chainage and change, both in metres. Either may be null. */
export function drawCourse(stretch, title, width, height) {
  const drawing = new Drawing(width, height, title),
    known = stretch.course.filter((row) => !row.includes(null));
  if (known.length < 2) return "";
  const chainages = known.map(([chainage]) => chainage),
    [from, to] = [Math.min(...chainages), Math.max(...chainages)];
  const most = 1150 * Math.max(stretch.tolerance, ...known.map(([, change]) => Math.abs(change)));
  const [right, bottom] = [width - MARGINS.right, height - MARGINS.bottom],
    middle = (MARGINS.top + bottom) / 2;
  const x = (chainage) => MARGINS.left + ((chainage - from) / (to - from)) * (right - MARGINS.left);
  const y = (millimetres) => middle - (millimetres / most) * (bottom - middle);
  const level = (millimetres, ...style) =>
    drawing.line(
      [
        [MARGINS.left, y(millimetres)],
        [right, y(millimetres)],
      ],
      ...style,
    );
  const ends = [stretch.start ?? from, stretch.end ?? to].map(x);

  drawing.add("rect", {
    x: Math.min(...ends),
    y: MARGINS.top,
    width: Math.abs(ends[1] - ends[0]),
    height: bottom - MARGINS.top,
    fill: `${BAD}1a`,
  });
  drawing.text(6, 14, `${title} (mm)`, "start", SOFT, { "font-size": 11 });
  for (const value of ticks(-most, most, roundStep(most / 4))) {
    level(value, value ? GRID : SOFT);
    drawing.text(MARGINS.left - 5, y(value) + 3, value, "end", SOFT);
  }
  for (const chainage of ticks(from, to, roundStep((to - from) / 7)))
    drawing.text(x(chainage), bottom + 13, chainage, "middle", SOFT);
  drawing.text((MARGINS.left + right) / 2, height - 5, "Chainage (m)", "middle", SOFT);
  for (const side of [-1000, 1000]) level(side * stretch.tolerance, BAD, { "stroke-dasharray": "5 3" });
  const runs = [[]];
  for (const [chainage, change] of stretch.course) {
    if (chainage == null || change == null) runs.push([]);
    else runs.at(-1).push([x(chainage), y(1000 * change)]);
  }
  for (const run of runs.filter(({ length }) => length))
    drawing.line(run, WIRE, { class: "course", "stroke-width": 1.4 });
  return drawing.root;
}
