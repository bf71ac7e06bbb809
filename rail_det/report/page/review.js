const CLASSES = data.classes.map(({ name }) => name);
const MASTS = new Set(data.classes.filter(({ mast }) => mast).map(({ name }) => name));
const detected = rowsOf(data.assets), known = new Set(detected.map((row) => row.id));
const log = new DecisionLog(update, (message) => (byId("notice").textContent = message));
let added = [], placing = null;

const decisionOf = (row) => log.latest(row);
const classOf = (row) => decisionOf(row)?.class ?? row.class;
const colourOf = (row) => data.colours[classOf(row)];
const isListed = (row) => (decisionOf(row) ? decisionOf(row).action !== "reject" : !row.doubt);
const statusOf = (row) => {
  const decision = decisionOf(row);
  if (!decision) return row.review || (row.doubt ? "doubtful" : "");
  if (decision.action === "reject") return "rejected";
  return row.review === "added" ? "added" : classOf(row) === row.class ? "accepted" : "class changed";
};
const isOpen = (row) => !decisionOf(row) && !row.review;
const everything = () => [...detected, ...added];
const filtered = () => {
  const wanted = byId("filter").value;
  return everything().filter((row) => !wanted || (wanted === "open" ? isOpen(row) : classOf(row) === wanted));
};

const columns = [
  { title: "Id", value: (row) => row.id },
  { title: "Class", value: (row) => data.singular[classOf(row)], colour: colourOf },
  { title: "Chainage (m)", value: (row) => row.chainage, digits: 1 },
  { title: "Offset (m)", value: (row) => row.offset, digits: 2 },
  { title: "95 % radius (cm)", value: (row) => row.radius_95 * 100, digits: 1 },
  { title: "Score", value: (row) => row.score, digits: 3, order: (row) => (row.score ?? 2) - (row.doubt ? 1 : 0) },
  { title: "Review", value: statusOf },
];
const plan = new Plan(byId("plan"), filtered, (row) => ({ colour: colourOf(row), hollow: !isListed(row) }), (row, at) => (placing ? add(at) : row && table.select(row)));
const table = new Table(byId("table"), columns, filtered, { sortBy: columns[5], rowClass: (row) => `row ${statusOf(row)}`, onSelect: show });
const masts = () => detected.filter((row) => MASTS.has(row.class) && classOf(row) === row.class && isListed(row));
const overhead = new Overhead(masts, (mast) => mast && table.select(mast));

const factsOf = (row) => [
  `Foot ${fixed(row.x, data.digits)}, ${fixed(row.y, data.digits)}, ${fixed(row.z, 3)}`,
  `by ${row.method}`,
  row.z_95 != null && `foot's height ±${fixed(row.z_95 * 100, 0)} cm`,
  row.track != null && `${fixed(row.track_distance, 2)} m from track ${row.track}`,
  row.line > 1 && `line ${row.line}`,
  row.points != null && `${row.points} points`,
  row.runs != null && `${row.runs} run${row.runs === 1 ? "" : "s"}`,
  row.doubt && `doubt: ${row.doubt}`,
  row.time && `decided ${row.time.slice(0, 10)}${row.reviewer ? ` by ${row.reviewer}` : ""}`,
  row.note,
].filter(Boolean).join(" · ");

function show(row) {
  plan.show(row);
  overhead.show(row);
  drawViews(row, row && colourOf(row));
  byId("name").textContent = row ? `${data.singular[classOf(row)]} ${row.id}` : "No assets";
  byId("facts").textContent = !row ? "" : row.x == null ? "Added in this review." : factsOf(row);
  for (const verdict of ["accept", "reject"]) byId(verdict).setAttribute("aria-pressed", Boolean(row) && decisionOf(row)?.action === verdict);
  for (const button of document.querySelectorAll("[data-class]")) button.setAttribute("aria-pressed", button.dataset.class === (placing ?? (row && classOf(row))));
}

/** Bring all that is shown into line with the log. */
function update() {
  const shown = new Map(added.map((row) => [row.id, row]));
  added = log.additions.filter(({ asset }) => !known.has(asset)).map(({ asset: id, class: name, place: [x, y] }) =>
    shown.get(id) ?? { id, class: name, east: x - data.origin[0], north: y - data.origin[1], radius_95: data.review.addedRadius, review: "added" });
  const listed = everything().filter(isListed);
  for (const total of document.querySelectorAll("[data-total]")) total.textContent = listed.filter((row) => classOf(row) === total.dataset.total).length;
  byId("progress").textContent = `${detected.filter((row) => !isOpen(row)).length} of ${detected.length} reviewed`;
  table.refresh();
  overhead.schedule.refresh();
  plan.redraw();
}

const placeOf = (east, north) => [east + data.origin[0], north + data.origin[1]].map((value) => +value.toFixed(2));

function decide(action, name) {
  const row = table.selected;
  if (!row) return;
  const next = (table.rows[table.rows.indexOf(row) + 1] ?? row).id;
  log.add({ asset: row.id, action, class: name ?? classOf(row), place: placeOf(row.east, row.north) }, row);
  selectId(next);
}

const selectId = (id) => table.select(table.rows.find((row) => row.id === id) ?? table.rows.at(-1));

function undo() {
  const id = log.undo();
  if (id) selectId(id);
}

const HINT = byId("hint").textContent;
function aim(name) {
  placing = name;
  plan.aiming = Boolean(name);
  if (name && plan.scale < 6) {
    if (table.selected && plan.scale <= plan.widest) plan.centre = { x: table.selected.east, y: table.selected.north };
    plan.scale = 8;
  }
  byId("plan").classList.toggle("placing", plan.aiming);
  byId("add").setAttribute("aria-pressed", plan.aiming);
  byId("hint").textContent = name ? `${data.singular[name]}: click its foot, or aim with the arrow keys and press Enter. 1 to ${CLASSES.length} choose the class; Esc cancels.` : HINT;
  plan.redraw();
}

function add({ x, y }) {
  const asset = newAssetId(placing);
  log.add({ asset, action: "add", class: placing, place: placeOf(x, y) });
  aim(null);
  table.select(added.find((row) => row.id === asset));
}

function save() {
  const link = Object.assign(document.createElement("a"), { download: "review.json" });
  link.href = URL.createObjectURL(new Blob([JSON.stringify(log.file, null, 1)], { type: "application/json" }));
  link.click();
}

async function load(file) {
  try {
    log.load(await file.text(), known);
    byId("notice").textContent = "";
    resume();
  } catch (error) {
    byId("notice").textContent = `${file.name} was not loaded: ${error.message}.`;
  }
}

const resume = () => table.select(table.rows.find(isOpen) ?? table.rows[0]);
const choose = (name) => (placing ? aim(name) : decide("accept", name));
const actions = {
  accept: () => decide("accept"), reject: () => decide("reject"), undo, save,
  next: () => table.step(1), back: () => table.step(-1), add: () => aim(placing ? null : CLASSES[0]), load: () => byId("file").click(),
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
for (const button of document.querySelectorAll("[data-class]")) button.onclick = () => choose(button.dataset.class);
byId("file").onchange = async ({ target }) => { await load(target.files[0]); target.value = ""; };
byId("filter").onchange = ({ target }) => { target.blur(); update(); resume(); };

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
  const far = event.shiftKey ? 100 : 4;
  const keys = { m: actions.add, s: save, u: undo, "+": () => plan.zoom(2), "-": () => plan.zoom(0.5) };
  CLASSES.forEach((name, n) => (keys[n + 1] = () => choose(name)));
  Object.assign(keys, placing
    ? { enter: () => add(plan.centre), escape: () => aim(null), arrowleft: () => plan.pan(-far, 0), arrowright: () => plan.pan(far, 0), arrowup: () => plan.pan(0, -far), arrowdown: () => plan.pan(0, far) }
    : { a: actions.accept, r: actions.reject, j: actions.next, arrowdown: actions.next, k: actions.back, arrowup: actions.back });
  const action = keys[event.key.toLowerCase()];
  if (action) { event.preventDefault(); action(); }
});

addEventListener("beforeprint", () => byId("printed-assets").replaceChildren(wholeTable(columns, table.rows)));
addEventListener("afterprint", () => byId("printed-assets").replaceChildren());
addEventListener("resize", () => show(table.selected));
update();
resume();
