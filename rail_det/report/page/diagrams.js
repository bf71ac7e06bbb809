// The contact wire's height and stagger against chainage.

import { BAD, GRID, INK, SOFT, WIRE } from "page/colours.js";
import { data, unpacked } from "page/data.js";
import { Drawing } from "page/drawing.js";
import { clamped, roundStep, signed, ticks } from "page/numbers.js";

const SHEET_M = 400,
  SHEET = { width: 760, height: 330, left: 58, right: 748 };

/** Each track's wire, cut into sheets of chainage. A run is the rows of an unbroken stretch, in metres. */
export function wireSheets() {
  const sheets = new Map();
  for (const { line, track, supports: ids, ...packed } of data.wires) {
    const supports = new Set(ids);
    const chainages = unpacked(packed.chainage, Int32Array);
    const [height, stagger, height95, stagger95] = ["height", "stagger", "height_95", "stagger_95"].map((name) =>
      unpacked(packed[name], Int16Array),
    );
    chainages.forEach((decimetres, n) => {
      const start = Math.floor(decimetres / 10 / SHEET_M) * SHEET_M,
        key = `${line} ${track} ${start}`;
      if (!sheets.has(key)) sheets.set(key, { line, track, start, supports, runs: [] });
      const { runs } = sheets.get(key),
        row = [decimetres / 10, height[n] / 1000, stagger[n] / 1000, height95[n] / 1000, stagger95[n] / 1000];
      if (Math.abs(runs.at(-1)?.at(-1)[0] - row[0]) < 3) runs.at(-1).push(row);
      else runs.push([row]);
    });
  }
  return [...sheets.values()].sort((a, b) => a.line - b.line || a.track - b.track || a.start - b.start);
}

export const sheetTitle = ({ line, track, start }) =>
  `${line > 1 ? `Line ${line}, track` : "Track"} ${track}, ${start} to ${start + SHEET_M} m`;
export const isOn = (sheet, row) =>
  row.line === sheet.line &&
  row.track === sheet.track &&
  (row.end ?? row.chainage) >= sheet.start &&
  (row.start ?? row.chainage) < sheet.start + SHEET_M;

/** Height and stagger against chainage, with the supports, the limits and what passes them. */
export function drawSheet(sheet, masts, exceedances, selected) {
  const drawing = new Drawing(SHEET.width, SHEET.height, `Wire height and stagger: ${sheetTitle(sheet)}`),
    { limits } = data,
    rows = sheet.runs.flat();
  const x = (chainage) =>
    SHEET.left + (Math.min(SHEET_M, Math.max(0, chainage - sheet.start)) / SHEET_M) * (SHEET.right - SHEET.left);
  const heightLimits = [limits.least_height, limits.most_height].filter(Boolean),
    heights = [...rows.map((row) => row[1]), ...heightLimits];
  const widest = Math.max(0.3, limits.stagger ?? 0, ...rows.map((row) => Math.abs(row[2]))) + 0.13,
    margin = 0.08 + 0.12 * (Math.max(...heights) - Math.min(...heights));
  const panels = [
    {
      title: "Height (m)",
      column: 1,
      at: "wire_height",
      quantities: ["height", "gradient"],
      top: 46,
      bottom: 160,
      low: Math.min(...heights) - margin,
      high: Math.max(...heights) + margin,
      limits: heightLimits,
      label: (value) => value.toFixed(2),
    },
    {
      title: "Stagger (m), left is up",
      column: 2,
      at: "stagger",
      quantities: ["stagger"],
      top: 172,
      bottom: 300,
      low: -widest,
      high: widest,
      limits: limits.stagger ? [-limits.stagger, limits.stagger] : [],
      label: (value) => signed(value, 2),
    },
  ];
  const supports = masts
    .filter(
      ({ id, line, chainage }) =>
        sheet.supports.has(id) && chainage != null && isOn(sheet, { line, track: sheet.track, chainage }),
    )
    .sort((a, b) => a.chainage - b.chainage);
  drawing.text(SHEET.left, 12, sheetTitle(sheet), "start", INK, { "font-weight": 600, "font-size": 12 });
  for (const chainage of ticks(sheet.start, sheet.start + SHEET_M, 50))
    drawing.text(x(chainage), 313, chainage, "middle", SOFT);
  drawing.text((SHEET.left + SHEET.right) / 2, 326, "Chainage (m)", "middle", SOFT);

  for (const panel of panels) {
    const { top, bottom, column } = panel,
      y = (value) => bottom - ((value - panel.low) / (panel.high - panel.low)) * (bottom - top);
    const level = (value, ...style) =>
      drawing.line(
        [
          [SHEET.left, y(value)],
          [SHEET.right, y(value)],
        ],
        ...style,
      );
    for (const one of exceedances.filter(
      (row) => panel.quantities.includes(row.quantity) && row.start != null && isOn(sheet, row),
    )) {
      drawing.add("rect", {
        class: "passed",
        x: x(one.start - 0.5),
        y: top,
        width: x(one.end + 0.5) - x(one.start - 0.5),
        height: bottom - top,
        fill: one.quantity === "gradient" ? "#e69f0026" : `${BAD}26`,
      });
      if (one.quantity === "gradient")
        drawing.text((x(one.start) + x(one.end)) / 2, bottom - 4, `${signed(one.value, 1)} mm/m`, "middle", BAD);
    }
    for (const value of ticks(panel.low, panel.high, roundStep((panel.high - panel.low) / 7))) {
      level(value, Math.abs(value) < 1e-6 ? SOFT : GRID, { "stroke-width": 0.7 });
      drawing.text(SHEET.left - 5, y(value) + 3, value.toFixed(2), "end", SOFT);
    }
    for (const mast of supports)
      drawing.line(
        [
          [x(mast.chainage), top],
          [x(mast.chainage), bottom],
        ],
        mast === selected ? INK : "#b8c1ca",
        { class: "support", "stroke-width": mast === selected ? 1.3 : 0.7 },
      );
    for (const limit of panel.limits) level(limit, BAD, { class: "limit", "stroke-dasharray": "5 3" });
    for (const run of sheet.runs) {
      const edge = (side) =>
        run.map((row) => [x(row[0]), Math.min(bottom, Math.max(top, y(row[column] + side * row[column + 2])))]);
      drawing.line([...edge(1), ...edge(-1).reverse()], "none", { fill: `${WIRE}30` });
      drawing.line(edge(0), WIRE, { class: "wire", "stroke-width": 1.2 });
    }
    let taken = -Infinity;
    for (const mast of supports) {
      // The schedule has the wire over a mast's own track. Over another, the nearest row gives it.
      const value =
          mast.track === sheet.track
            ? mast[panel.at]
            : rows.find((row) => Math.abs(row[0] - mast.chainage) <= 0.55)?.[column],
        at = x(mast.chainage);
      if (value == null) continue;
      drawing.dot(at, y(value), WIRE);
      if (at <= taken + 30) continue;
      taken = clamped(at, SHEET.left + 15, SHEET.right - 14);
      drawing.text(taken, y(value) + (value < 0 ? 13 : -6), panel.label(value));
    }
    drawing.add("rect", {
      x: SHEET.left,
      y: top,
      width: SHEET.right - SHEET.left,
      height: bottom - top,
      fill: "none",
      stroke: SOFT,
      "stroke-width": 0.7,
    });
    drawing.text(0, 0, panel.title, "middle", SOFT, { transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)` });
  }

  // Ids take the lower of two rows where there is room, and a mast that leans too far is red.
  const taken = [-Infinity, -Infinity],
    leaning = new Set(exceedances.filter((row) => row.quantity === "lean").map((row) => row.mast));
  for (const mast of supports) {
    const at = Math.min(SHEET.width - 32, x(mast.chainage)),
      row = taken.findIndex((last) => at > last + 64);
    if (row < 0) continue;
    taken[row] = at;
    drawing.text(at, 41 - 11 * row, mast.id, "middle", leaning.has(mast.id) ? BAD : INK, { "font-size": 9 });
  }
  return drawing.root;
}
