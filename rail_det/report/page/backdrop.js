// What a plan shows under its marks: the corridor, the scan, the tracks and the chainage.

import { PALE, RAILS, SOFT } from "page/colours.js";
import { data } from "page/data.js";
import { roundStep } from "page/numbers.js";
import { beside, Shapes } from "page/shapes.js";

// In pixels a metre, from which each is drawn
const SEEN_FROM = 0.5;
const SCAN_FROM = 0.9;
const NUMBERS_FROM = 2.5;
const RAILS_FROM = 3;
const PIECE_REACH_M = 100; // from its corner
const SCAN_OPACITY = 0.65; // so that tracks and marks show on a bridge
const HATCH_PIXELS = 7;

export class Backdrop {
  constructor(redraw) {
    const measured = data.tracks.filter((one) => one.measured);
    Object.assign(this, { redraw, pictures: new Map() });
    this.corridor = new Shapes(data.corridor);
    this.seen = data.seen && new Shapes(data.seen);
    this.gaps = Shapes.ofLines(data.gaps);
    this.routes = Shapes.ofLines(data.routes);
    this.tracks = Shapes.ofLines(measured.map((one) => one.line));
    this.unseenTracks = Shapes.ofLines(data.tracks.filter((one) => !one.measured).map((one) => one.line));
    this.rails = Shapes.ofLines(
      measured.flatMap((one) => [-1, 1].map((side) => beside(one.line, (side * one.gauge) / 2))),
    );
  }

  /** A view has its `matrix` and `project` from metres to pixels, its `scale`, `centre`, `reach` and size. */
  draw(pen, view) {
    const hatched = this.seen && view.scale > SEEN_FROM,
      { a, b, c, d, e, f } = view.matrix;
    if (hatched) drawHatching(pen, view);
    pen.save();
    pen.transform(a, b, c, d, e, f);
    pen.fillStyle = "#eaf0f4";
    if (hatched) pen.fill(this.seen.path(view));
    else pen.fill(this.corridor.path(view), "evenodd");
    if (view.scale > SCAN_FROM) this.drawScan(pen, view);
    this.drawTracks(pen, view);
    Object.assign(pen, { strokeStyle: "#d9342b99", lineWidth: Math.max(8, 7 / view.scale) });
    pen.stroke(this.gaps.path(view));
    pen.restore();
    drawChainage(pen, view);
    if (view.scale > NUMBERS_FROM) drawTrackNumbers(pen, view);
  }

  /** Centre lines from afar, and both rails once there is room for them. */
  drawTracks(pen, view) {
    pen.save();
    Object.assign(pen, { strokeStyle: RAILS, lineWidth: 1 / view.scale });
    pen.stroke((view.scale > RAILS_FROM ? this.rails : this.tracks).path(view));
    pen.setLineDash(data.tracks.length ? [4 / view.scale, 4 / view.scale] : []);
    pen.stroke(this.unseenTracks.path(view));
    pen.strokeStyle = PALE;
    pen.stroke(this.routes.path(view));
    pen.restore();
  }

  /** The scan from above, for the pieces in view: a missed asset shows in it. */
  drawScan(pen, { centre, reach, scale }) {
    for (const piece of data.pieces) {
      if (Math.hypot(piece.matrix[4] - centre.x, piece.matrix[5] - centre.y) > reach + PIECE_REACH_M) continue;
      if (!this.pictures.has(piece)) {
        this.pictures.set(
          piece,
          Object.assign(new Image(), { onload: this.redraw, src: `data:image/png;base64,${piece.plan}` }),
        );
      }
      if (!this.pictures.get(piece).complete) continue;
      pen.save();
      pen.transform(...piece.matrix);
      Object.assign(pen, { imageSmoothingEnabled: scale < 5, globalAlpha: SCAN_OPACITY });
      pen.drawImage(this.pictures.get(piece), 0, 0);
      pen.restore();
    }
  }
}

/** All over. The ground that was seen is then painted on it. */
function drawHatching(pen, { width, height }) {
  pen.beginPath();
  for (let x = 0; x < width + height; x += HATCH_PIXELS) {
    pen.moveTo(x, 0);
    pen.lineTo(x - height, height);
  }
  pen.strokeStyle = "#e3c9a0";
  pen.stroke();
}

/** Each track's number, where the track crosses a line a little way in from the left edge. */
function drawTrackNumbers(pen, { project }) {
  const column = 70;
  pen.save();
  Object.assign(pen, {
    textAlign: "center",
    textBaseline: "middle",
    fillStyle: RAILS,
    strokeStyle: "#fff",
    lineWidth: 4,
  });
  for (const { track, line } of data.tracks) {
    let [x0, y0] = project(line[0][0], line[0][1]);
    for (const place of line) {
      const [x1, y1] = project(place[0], place[1]);
      if (x0 < column !== x1 < column) {
        const y = y0 + ((y1 - y0) * (column - x0)) / (x1 - x0);
        pen.strokeText(`track ${track}`, column, y);
        pen.fillText(`track ${track}`, column, y);
      }
      [x0, y0] = [x1, y1];
    }
  }
  pen.restore();
}

function drawChainage(pen, { project, scale, width, height }) {
  const step = Math.max(10, roundStep(110 / scale)),
    aside = data.halfWidth * scale + 6;
  pen.fillStyle = SOFT;
  for (const route of data.routes) {
    for (let n = 1; n < route.length; n++) {
      const [from, to] = [route[n - 1], route[n]],
        post = Math.floor(Math.max(from[2], to[2]) / step) * step;
      if (from[2] == null || to[2] == null || post < Math.min(from[2], to[2]) || (n > 1 && post === from[2])) continue;
      const share = (post - from[2]) / (to[2] - from[2] || 1);
      const [x, y] = project(from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share);
      if (x < 0 || x > width || y + aside < 0 || y - aside > height) continue;
      const below = Math.min(y + aside, height - (x < 150 ? 44 : 18));
      pen.fillRect(x, below - 4, 1, 6);
      pen.fillText(`km ${(post / 1000).toFixed(step < 100 ? 2 : 1)}`, x - 18, below + 13);
    }
  }
}
