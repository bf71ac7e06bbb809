// What the surveys show of one change: the points before and now, or the course of a stretch that moved.

import { inFrame, previewCloud, sceneOf, sketchCloud } from "page/clouds.js";
import { BAD, INK } from "page/colours.js";
import { drawCourse } from "page/course.js";
import { data } from "page/data.js";
import { byId, whenResized } from "page/dom.js";
import { Orbit } from "page/orbit.js";

const HAS_BEFORE = data.sketchesBefore !== null;

export class Evidence {
  constructor() {
    byId("before").hidden = !HAS_BEFORE;
    this.orbit = new Orbit([byId("before"), byId("now")]);
    whenResized(byId("views"), () => this.row?.course && this.show(this.row));
  }

  async show(row) {
    this.row = row;
    byId("course").hidden = !row?.course;
    this.orbit.set({ scenes: [], titles: [] });
    byId("views").dataset.points = "";
    if (row?.course) {
      const { clientWidth: width, clientHeight: height } = byId("course");
      byId("course").replaceChildren(
        drawCourse(row, row.what, width, height) || "There is nothing to measure it against.",
      );
    } else if (row) {
      const scenes = await scenesOf(row);
      if (this.row !== row) return; // another was selected meanwhile
      const titles = ["Before", "Now"].map((when, n) => `${when}${scenes[n]?.points.length ? "" : ": no points here"}`);
      this.orbit.set({ scenes, titles });
      byId("views").dataset.points = scenes.map((scene) => scene?.points.length ?? 0);
    }
  }
}

/** Both are in the frame of the row's place, so that what has moved is seen to. */
async function scenesOf(row) {
  const now = row.preview
    ? { points: previewCloud(row.preview, row, row), up: row.up }
    : await sketchCloud(data.sketches, row);
  const frame = { ...row, up: now.up },
    [east, north, up] = row.was ?? [];
  const own = { east, north, up: up ?? now.up, ahead: row.aheadBefore };
  const before =
    HAS_BEFORE &&
    (row.previewBefore
      ? previewCloud(row.previewBefore, own, frame)
      : (await sketchCloud(data.sketchesBefore, frame)).points);
  const feet = [
    ...(row.was ? [{ place: inFrame(frame, east, north, row.id ? up : null), colour: BAD }] : []),
    ...(row.id ? [{ place: [0, 0, 0], colour: INK }] : []),
  ];
  const scene = (points, foot) => ({ ...sceneOf(points, data.classes[row.class], row.colour, { foot }), feet });
  return [HAS_BEFORE ? scene(before, feet[0].place) : null, scene(now.points)];
}
