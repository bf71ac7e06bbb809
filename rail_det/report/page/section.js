import { INK, RAILS, SOFT, WIRE } from "page/colours.js";
import { data, unpacked } from "page/data.js";
import { Drawing } from "page/drawing.js";
import { fixed, signed } from "page/numbers.js";

const SECTION = { width: 380, height: 330, labels: 100 };

/** The cross-section at a mast, looking towards rising chainage. Places are metres left of and above the centre line. */
export function drawSection(mast) {
  const drawing = new Drawing(SECTION.width, SECTION.height, `Cross-section at ${mast.id}`),
    { left, up, roll, spacing, facing, lean } = mast.section;
  const side = Math.sign(left),
    top = up + (mast.height ?? 0),
    high = Math.max(top, (mast.wire_height ?? 6) + 2) + 0.3,
    low = Math.min(up, 0) - 1.3;
  const scale = Math.min(
    (SECTION.height - 34) / (high - low),
    (SECTION.width - 2 * SECTION.labels) / (Math.abs(left) + 0.9),
  );
  const at = (y, z) => [SECTION.width / 2 - (y - left / 2) * scale, SECTION.height - 6 - (z - low) * scale];
  const canted = (y, z) => at(y * Math.cos(roll) - z * Math.sin(roll), y * Math.sin(roll) + z * Math.cos(roll));
  const label = ([x, y], lines, outwards, colour = INK) => {
    for (const [n, words] of lines.filter(Boolean).entries())
      drawing.text(x - 7 * outwards, y + 3 + 12 * n, words, outwards > 0 ? "end" : "start", colour);
  };
  const measure = (from, to) => {
    drawing.line([from, to], SOFT, { "stroke-width": 0.7 });
    for (const end of [from, to]) drawing.dot(...end, SOFT, 1.5);
  };

  const points = unpacked(mast.preview ?? "", Int16Array),
    dots = [];
  for (let n = 0; n < points.length; n += 3) {
    const [x, y] = at(left + (facing * points[n + 1]) / 100, up + points[n + 2] / 100);
    if (y > 28) dots.push(`M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
  }
  drawing.add("path", { d: dots.join(""), stroke: "#a3aeb8", "stroke-width": 1.6, "stroke-linecap": "round" });
  drawing.text(8, 12, `${mast.id} at ${fixed(mast.chainage, 1) || "?"} m, track ${mast.track}`, "start", INK, {
    "font-weight": 600,
    "font-size": 12,
  });
  drawing.text(8, 24, "Looking towards rising chainage", "start", SOFT);

  drawing.line([canted(-1.3, -0.2), canted(1.3, -0.2)], SOFT, { "stroke-width": 2 });
  for (const rail of [-spacing / 2, spacing / 2])
    drawing.line([canted(rail, 0), canted(rail, -0.17)], RAILS, { "stroke-width": 2.5 });
  drawing.line([canted(0, -0.3), canted(0, (mast.wire_height ?? 5) + 0.5)], RAILS, {
    "stroke-width": 0.7,
    "stroke-dasharray": "7 2 1 2",
  });
  label(
    canted(-1.3 * side, -0.1),
    ["cant", `${signed(Math.round(1000 * spacing * Math.sin(roll)) + 0, 0)} mm`],
    -side,
    RAILS,
  );
  measure(at(0, low + 0.6), at(left, low + 0.6));
  drawing.text(at(left / 2, 0)[0], at(0, low + 0.6)[1] + 12, `${fixed(mast.track_distance, 2)} m`);

  if (mast.wire_height != null) {
    measure(canted(mast.stagger, 0), canted(mast.stagger, mast.wire_height));
    drawing.dot(...canted(mast.stagger, mast.wire_height), WIRE, 3.5);
    label(
      canted(-0.45 * side, mast.wire_height - 0.5),
      [`wire ${fixed(mast.wire_height, 3)} m`, `stagger ${signed(mast.stagger, 3)} m`],
      -side,
      WIRE,
    );
  }
  const colour = data.colours[mast.class],
    head = at(left + lean * (top - up), top);
  drawing.dot(...at(left, up), colour, 3.5);
  if (mast.height != null) drawing.line([at(left, up), head], colour, { "stroke-width": 1.5 });
  const facts = [
    mast.height != null && `height ${fixed(mast.height, 2)} m`,
    mast.lean != null && `lean ${fixed(mast.lean, 0)} mm/m`,
    mast.lean != null && `towards ${fixed(mast.lean_bearing, 0)}°`,
    mast.span != null && `span ${fixed(mast.span, 1)} m`,
  ];
  label(at(left + 0.4 * side, up + 3.5), facts, side);
  return drawing.root;
}
