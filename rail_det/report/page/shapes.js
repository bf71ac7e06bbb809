// Lines of the plan, of which only those in view are drawn.

const PART_VERTICES = 48;

function boxOf(line) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of line) {
    [box[0], box[1], box[2], box[3]] = [
      Math.min(box[0], x),
      Math.min(box[1], y),
      Math.max(box[2], x),
      Math.max(box[3], y),
    ];
  }
  return box;
}

export class Shapes {
  /** Outlines stay whole. */
  constructor(outlines) {
    this.parts = outlines.map((line) => ({ line, box: boxOf(line) }));
  }

  static ofLines(lines) {
    const cut = (line) =>
      Array.from({ length: Math.ceil((line.length - 1) / PART_VERTICES) }, (_, n) =>
        line.slice(n * PART_VERTICES, (n + 1) * PART_VERTICES + 1),
      );
    return new Shapes(lines.flatMap(cut));
  }

  /** The path of those within a view's reach of its centre. */
  path({ centre: { x, y }, reach }) {
    const path = new Path2D();
    for (const { line, box } of this.parts) {
      if (box[0] > x + reach || box[1] > y + reach || box[2] < x - reach || box[3] < y - reach) continue;
      path.moveTo(line[0][0], line[0][1]);
      for (const place of line) path.lineTo(place[0], place[1]);
    }
    return path;
  }
}

/** A line moved so many metres to its left. */
export const beside = (line, metres) =>
  line.map(([x, y], n) => {
    const [from, to] = [line[n - 1] ?? line[n], line[n + 1] ?? line[n]],
      heading = Math.atan2(to[1] - from[1], to[0] - from[0]);
    return [x - metres * Math.sin(heading), y + metres * Math.cos(heading)];
  });
