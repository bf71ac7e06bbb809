const changes = rowsOf(data.changes), urgency = Object.keys(data.names);
const filtered = () => changes.filter((row) => !byId("filter").value || row.status === byId("filter").value);
const columns = [
  { title: "Status", value: (row) => data.names[row.status], colour: (row) => data.colours[row.status], order: (row) => urgency.indexOf(row.status) },
  { title: "Class", value: (row) => data.singular[row.class] },
  { title: "Id", value: (row) => row.id },
  { title: "Reference id", value: (row) => row.reference_id },
  { title: "Chainage (m)", value: (row) => row.chainage, digits: 1 },
  { title: "Offset (m)", value: (row) => row.offset, digits: 2 },
  { title: "Apart (m)", value: (row) => row.distance, digits: 2 },
  { title: "Allowed (m)", value: (row) => row.tolerance, digits: 2 },
  { title: "Note", value: (row) => row.note },
];
const style = (row) => ({ colour: data.colours[row.status], hollow: row.status === "not_observed", large: urgency.indexOf(row.status) < 3 });
const plan = new Plan(byId("plan"), filtered, style, (row) => row && table.select(row));
const table = new Table(byId("table"), columns, filtered, { sortBy: columns[0], onSelect: (row) => plan.show(row) });
byId("filter").onchange = () => { table.refresh(); plan.redraw(); };
