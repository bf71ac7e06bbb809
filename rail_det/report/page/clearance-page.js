// The page of a clearance check.

import { data, rowsOf } from "page/data.js";
import { byId } from "page/dom.js";
import { Plan } from "page/plan.js";
import { Table } from "page/table.js";

const INTRUSION_SCALE = 6; // pixels a metre, to which the plan zooms from the whole line

const intrusions = rowsOf(data.intrusions);
const columns = [
  { title: "Number", value: (row) => row.number },
  { title: "Line", value: (row) => row.line },
  { title: "Track", value: (row) => row.track },
  { title: "Chainage (m)", value: (row) => row.chainage, digits: 1 },
  { title: "Depth (cm)", value: (row) => row.depth * 100, digits: 0, order: (row) => -row.depth },
  { title: "Length (m)", value: (row) => row.length, digits: 2 },
  { title: "Offset (m)", value: (row) => row.offset, digits: 2 },
  { title: "Height (m)", value: (row) => row.height, digits: 2 },
];

function show(row) {
  plan.show(row, plan.isWhole && Math.max(plan.scale, INTRUSION_SCALE));
  document.querySelector("figure.chosen")?.classList.remove("chosen");
  byId(`intrusion-${row.number}`).classList.add("chosen");
  byId(`intrusion-${row.number}`).scrollIntoView({ block: "nearest" });
}

const plan = new Plan(
  () => intrusions,
  () => ({ colour: data.colours.intrusion, large: true }),
  (row) => row && table.select(row),
);
const table = intrusions.length
  ? new Table(byId("table"), columns, () => intrusions, { sortBy: columns[0], onSelect: show })
  : null;
