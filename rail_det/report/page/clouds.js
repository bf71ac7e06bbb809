// The points around a place. A frame is a place with the unit vector `ahead`. A cloud is a list of x, y and z in
// metres in a frame: ahead, to the left and up.

import { unpacked } from "page/data.js";

const AROUND_M = 3.5; // each way, of what is taken from a sketch
const FLOOR_REACH_M = 1.5;
const HIGHEST_M = 16;
const SAME_GROUND_M = 2; // a height that is further from the ground is not that of a foot

export function inFrame(frame, east, north, up) {
  const [x, y] = [east - frame.east, north - frame.north],
    [cos, sin] = frame.ahead;
  return [x * cos + y * sin, y * cos - x * sin, (up ?? frame.up) - frame.up];
}

export function fromFrame({ east, north, up, ahead: [cos, sin] }, x, y, z) {
  return [east + x * cos - y * sin, north + x * sin + y * cos, up + z];
}

/** An asset's own points, which were stored in the frame `own`. */
export function previewCloud(preview, own, frame) {
  const centimetres = unpacked(preview, Int16Array);
  return Array.from({ length: centimetres.length / 3 }, (_, n) => {
    const [x, y, z] = centimetres.subarray(3 * n, 3 * n + 3);
    return inFrame(frame, ...fromFrame(own, x / 100, y / 100, z / 100));
  });
}

/** The keys of a sketch's voxels, as `formats/sketches.py` packs them. */
async function keysOf(sketch) {
  const stream = new Blob([unpacked(sketch.keys, Uint8Array)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()),
    count = planes.length / 4,
    keys = new Uint32Array(count);
  for (let n = 0; n < count; n++) {
    keys[n] =
      (keys[n - 1] ?? 0) +
      (planes[n] | (planes[count + n] << 8) | (planes[2 * count + n] << 16) | (planes[3 * count + n] << 24));
  }
  return keys;
}

/** How far inside its piece's edge a place lies. */
function insetIn({ matrix, middle, reach }, { east, north }) {
  const length = Math.hypot(matrix[0][0], matrix[1][0]),
    ahead = [matrix[0][0] / length, matrix[1][0] / length];
  const [x, y] = inFrame({ east: middle[0], north: middle[1], up: 0, ahead }, east, north, 0);
  return Math.min(reach[0] - Math.abs(x), reach[1] - Math.abs(y));
}

/** What stands at a place that no detection marks, and the height `up` that the cloud is counted from. */
export async function sketchCloud(sketches, frame) {
  const best = sketches.reduce((a, b) => (insetIn(b, frame) > insetIn(a, frame) ? b : a), sketches[0]),
    level = { ...frame, up: 0 };
  const near = [];
  for (const key of best && insetIn(best, frame) > -AROUND_M ? await keysOf(best) : []) {
    const [x, y, z] = [(key >>> 10) & 1023, key >>> 20, key & 1023];
    const place = inFrame(level, ...best.matrix.map((row) => row[0] * x + row[1] * y + row[2] * z + row[3]));
    if (Math.max(Math.abs(place[0]), Math.abs(place[1])) < AROUND_M) near.push(place);
  }
  const under = near.filter(([x, y]) => Math.hypot(x, y) < FLOOR_REACH_M),
    floor = Math.min(...(under.length ? under : near).map(([, , z]) => z));
  const up = Math.abs((frame.up ?? Infinity) - floor) < SAME_GROUND_M || !near.length ? (frame.up ?? 0) : floor;
  return { up, points: near.filter(([, , z]) => z - up < HIGHEST_M).map(([x, y, z]) => [x, y, z - up]) };
}

/** A cloud, with what its pictures need: which points to colour, and how `tall` and `wide` they are. */
export function sceneOf(points, kind, colour, { height, length, reach = 0, foot = [0, 0] } = {}) {
  const isOwn = ([x, y, z]) => z > 0.12 && (kind.stay || Math.hypot(x - foot[0], y - foot[1]) < kind.viewRadius);
  const top = height ?? (Math.max(0, ...points.filter(isOwn).map(([, , z]) => z)) || kind.height);
  return {
    points,
    kind,
    colour,
    isOwn,
    tall: Math.max(2.2, top + 1.2),
    wide: kind.stay ? (length ?? 4) + 3 : 3.2,
    middle: kind.stay ? reach : 0,
    feet: [],
  };
}
