// The page of a comparison: one list of the assets and the stretches that changed.

import { data, rowsOf } from "page/data.js";
import { byId, element, isNoShortcut } from "page/dom.js";
import { Evidence } from "page/evidence.js";
import { COORDINATE_COLUMNS, Listing } from "page/listing.js";
import { clamped, fixed, signed } from "page/numbers.js";
import { Plan } from "page/plan.js";
import { Table } from "page/table.js";

const ASSET_SCALE = 12; // pixels a metre
const MOVE_PIXELS = 45; // the plan zooms until a move is this long
// For each quantity: its subject, and the words for a change up and down
const QUANTITIES = {
  slew: ["Track", "left", "right"],
  lift: ["Track", "higher", "lower"],
  cant: ["Track", "more cant", "less cant"],
  wire_height: ["Wire", "higher", "lower"],
  stagger: ["Wire", "left", "right"],
  wire_new: ["Wire", "new"],
  wire_not_found: ["Wire", "not found"],
  track_new: ["Track", "new"],
  track_not_found: ["Track", "not found"],
};
const COMPASS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"];
const URGENCY = Object.keys(data.names).toSorted((a, b) => (a === "matched") - (b === "matched"));

function assetRow(row) {
  const kind = row.status === "matched" && row.visit ? "changed" : row.status;
  const move =
    kind === "moved" &&
    `${fixed(row.distance, 2)} m ${COMPASS.at(Math.round(Math.atan2(row.dx, row.dy) / (Math.PI / 4)))}`;
  return {
    ...row,
    kind,
    colour: data.colours[kind],
    title: data.classes[row.class].title,
    note: [move, row.note].filter(Boolean).join("; "),
  };
}

function stretchRow(row) {
  const [subject, up, down] = QUANTITIES[row.quantity];
  const how = row.change == null ? up : `${fixed(Math.abs(1000 * row.change), 0)} mm ${row.change < 0 ? down : up}`;
  const where =
    row.start == null || row.end == null ? `over ${row.length} m` : `${fixed(row.start, 0)} to ${fixed(row.end, 0)} m`;
  const title = subject === "Wire" ? `Wire, track ${row.track}` : `Track ${row.track}`;
  return {
    ...row,
    kind: "movement",
    colour: data.colours.movement,
    title,
    visit: true,
    what: `${subject}: ${up}`,
    note: `${how}, ${where}`,
  };
}

const rows = [...rowsOf(data.changes).map(assetRow), ...rowsOf(data.movements).map(stretchRow)];
const listing = new Listing(() => rows, {
  filter: (row, wanted) => (wanted === "visit" ? row.visit : row.kind === wanted),
});
const byChainage = {
  title: "Chainage (m)",
  value: (row) => row.chainage,
  digits: 1,
  width: 9.5,
  order: (row) => (row.chainage == null ? null : row.line * 1e8 + row.chainage),
};
// Against an earlier survey, whose ids are mostly this one's, the owner's say more.
const hasOwners = rows.some((row) => row.owner_id && row.reference_id && row.owner_id !== row.reference_id);
const columns = [
  {
    title: "Change",
    value: (row) => data.names[row.kind],
    colour: (row) => row.colour,
    width: 15,
    order: (row) => URGENCY.indexOf(row.kind),
  },
  { title: "What", value: (row) => row.title, width: 12 },
  { title: "Id", value: (row) => row.id, width: 12 },
  { title: "Reference id", value: (row) => row.reference_id, width: 12, paper: hasOwners },
  ...(hasOwners ? [{ title: "Owner's id", value: (row) => row.owner_id, width: 12 }] : []),
  ...(rows.some((row) => row.line > 1) ? [{ title: "Line", value: (row) => row.line, width: 5 }] : []),
  byChainage,
  { title: "Offset (m)", value: (row) => row.offset, digits: 2, width: 7.5 },
  ...COORDINATE_COLUMNS.slice(0, 2),
  { title: "Note", value: (row) => row.note, width: 22 },
];

const place = (...xyz) =>
  xyz
    .map((value, axis) => fixed(value, axis < 2 ? data.digits : 3))
    .filter(Boolean)
    .join(", ");
const factsOf = (row) => [
  [row.note],
  [
    (row.id || row.course) && `Now at ${place(row.x, row.y, row.z)}`,
    row.was && `in the reference at ${place(row.reference_x, row.reference_y, row.reference_z)}`,
    row.owner_id && `owner's id ${row.owner_id}`,
  ],
  [
    row.distance != null && `${fixed(row.distance, 2)} m apart`,
    row.tolerance != null && `tolerance ${fixed(row.tolerance, row.course ? 3 : 2)} m`,
    row.dz != null && `foot ${signed(row.dz, 2)} m`,
    row.height_change != null && `height ${signed(row.height_change, 2)} m`,
    row.lean_change != null && `lean changed by ${fixed(row.lean_change, 0)} mm/m`,
  ],
];

/** With `stay`, the plan keeps its view. */
function show(row, { stay } = {}) {
  const scale = row?.course
    ? clamped(plan.canvas.clientWidth / (2.5 * row.length), plan.widest, ASSET_SCALE)
    : Math.max(ASSET_SCALE, row?.kind === "moved" ? MOVE_PIXELS / row.distance : 0);
  if (stay) Object.assign(plan, { selected: row }).redraw();
  else plan.show(row, scale);
  evidence.show(row);
  const lines = (row ? factsOf(row) : []).map((parts) => parts.filter(Boolean).join(" · ")).filter(Boolean);
  byId("name").textContent = row
    ? `${data.names[row.kind]}: ${row.title} ${row.id || row.reference_id || ""}`
    : "Nothing is listed";
  byId("facts").replaceChildren(
    ...lines.map((text) => element("p", { textContent: text[0].toUpperCase() + text.slice(1) })),
  );
}

const style = (row) => ({
  colour: row.colour,
  hollow: row.kind === "not_observed",
  large: row.visit,
  from: row.kind === "moved" && row.was,
  line: row.shape,
});
byId("filter").value = rows.some((row) => row.visit) ? "visit" : "";
const table = new Table(byId("table"), columns, () => listing.rows, { sortBy: byChainage, onSelect: show });
const plan = new Plan(
    () => table.rows,
    style,
    (row) => row && table.select(row),
  ),
  evidence = new Evidence();

function listed(row) {
  listing.describe();
  table.select(row ?? table.rows[0], { stay: !row || row === table.selected });
}

listing.attach(table, "changes.csv", listed);
addEventListener("keydown", (event) => {
  const action = { j: () => table.step(1), k: () => table.step(-1), "/": () => byId("search").select() }[event.key];
  if (!action || isNoShortcut(event)) return;
  event.preventDefault();
  action();
});
listed();
