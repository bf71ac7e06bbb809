// Where a place lies on the line. A route's vertices are east, north, chainage and offset.

import { data } from "page/data.js";
import { clamped } from "page/numbers.js";

/** The segment of some lines that is nearest to a place: its ends, the share along it, and the distance. */
function nearestSegment(lines, east, north) {
  let best = { apart: Infinity };
  for (const line of lines) {
    for (let n = 1; n < line.length; n++) {
      const [from, to] = [line[n - 1], line[n]],
        [dx, dy] = [to[0] - from[0], to[1] - from[1]];
      const share = ((east - from[0]) * dx + (north - from[1]) * dy) / (dx * dx + dy * dy),
        within = clamped(share, 0, 1);
      const apart = Math.hypot(from[0] + within * dx - east, from[1] + within * dy - north);
      if (apart < best.apart) best = { from, to, share, apart };
    }
  }
  return best;
}

/** Chainage and offset to a few centimetres, and the direction `ahead`. The register works them out exactly. */
export function locate(east, north) {
  const { from, to, share } = nearestSegment(data.routes, east, north),
    length = Math.hypot(to[0] - from[0], to[1] - from[1]);
  const ahead = [(to[0] - from[0]) / length, (to[1] - from[1]) / length];
  if (from[2] == null || to[2] == null) return { ahead, chainage: null, offset: null };
  const left = (ahead[0] * (north - from[1]) - ahead[1] * (east - from[0])) * (to[2] < from[2] ? -1 : 1);
  return { ahead, chainage: from[2] + share * (to[2] - from[2]), offset: from[3] + share * (to[3] - from[3]) + left };
}

/** How far a place lies outside the covered corridor; 0 within it. */
export function beyondCorridor(east, north) {
  let inside = false;
  for (const outline of data.corridor) {
    for (let n = 1; n < outline.length; n++) {
      const [[x0, y0], [x1, y1]] = [outline[n - 1], outline[n]];
      if (y0 > north !== y1 > north && east < x0 + ((x1 - x0) * (north - y0)) / (y1 - y0)) inside = !inside;
    }
  }
  return inside ? 0 : nearestSegment(data.corridor, east, north).apart;
}
