const STAMP = { format: "rail-det review", version: 1 }, STORE = `rail-det review ${data.key}`, CLASSES = Object.keys(data.singular);
const detected = rowsOf(data.assets).map((row) => ({ ...row, found: row.class }));
const known = new Set(detected.map((row) => row.id)), past = [];
let review = { decisions: {}, added: [] }, added = [], placing = null;

const decisionOf = (row) => (Object.hasOwn(review.decisions, row.id) ? review.decisions[row.id] : undefined);
const classOf = (row) => decisionOf(row)?.class ?? row.found;
const colourOf = (row) => data.colours[classOf(row)];
const isListed = (row) => (decisionOf(row) ? decisionOf(row).verdict === "accept" : !row.doubt);
const statusOf = (row) => {
  const decision = decisionOf(row);
  if (!decision) return row.review || (row.doubt ? "doubtful" : "");
  return decision.verdict === "reject" ? "rejected" : decision.class === row.found ? "accepted" : "class changed";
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
const table = new Table(byId("table"), columns, filtered, { sortBy: columns[5], rowClass: statusOf, onSelect: show });

function show(row) {
  plan.show(row);
  drawViews(row, row && colourOf(row));
  byId("name").textContent = row ? `${data.singular[classOf(row)]} ${row.id}` : "No assets";
  const foot = row?.x == null ? "" : `Foot ${fixed(row.x, data.digits)}, ${fixed(row.y, data.digits)}, ${fixed(row.z, 3)} · by ${row.method} · ${row.points} points · ${row.runs} run${row.runs === 1 ? "" : "s"}`;
  byId("facts").textContent = !row ? "" : row.mark ? "Added in this review. Reject removes it." : foot + (row.doubt ? ` · doubt: ${row.doubt}` : "");
  for (const verdict of ["accept", "reject"]) byId(verdict).setAttribute("aria-pressed", Boolean(row) && decisionOf(row)?.verdict === verdict);
  for (const button of document.querySelectorAll("[data-class]")) button.setAttribute("aria-pressed", button.dataset.class === (placing ?? (row && classOf(row))));
}

/** Bring all that is shown into line with `review`. */
function update() {
  added = review.added.map((mark, n) => ({ id: `new ${n + 1}`, mark, found: mark.class, east: mark.x - data.origin[0], north: mark.y - data.origin[1], height: 3, radius_95: data.addedRadius, review: "added" }));
  const listed = everything().filter(isListed);
  for (const total of document.querySelectorAll("[data-total]")) total.textContent = listed.filter((row) => classOf(row) === total.dataset.total).length;
  byId("progress").textContent = `${detected.filter((row) => !isOpen(row)).length} of ${detected.length} reviewed`;
  table.refresh();
  plan.redraw();
}

function keep() {
  try {
    localStorage.setItem(STORE, JSON.stringify(review));
  } catch {
    byId("notice").textContent = "This browser keeps no decisions: save the review before you leave.";
  }
  update();
}

function change(edit) {
  past.push([JSON.stringify(review), table.selected?.id]);
  if (past.length > 200) past.shift();
  edit();
  keep();
}

function decide(verdict, name) {
  const row = table.selected;
  if (!row) return;
  const next = (table.rows[table.rows.indexOf(row) + 1] ?? row).id;
  change(() => {
    if (!row.mark) review.decisions = { ...review.decisions, [row.id]: { verdict, class: name ?? classOf(row) } };
    else if (verdict === "reject") review.added = review.added.filter((mark) => mark !== row.mark);
    else row.mark.class = name ?? row.mark.class;
  });
  selectId(next);
}

const selectId = (id) => table.select(table.rows.find((row) => row.id === id) ?? table.rows.at(-1));

function undo() {
  if (!past.length) return;
  const [before, id] = past.pop();
  review = JSON.parse(before);
  keep();
  selectId(id);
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
  byId("hint").textContent = name ? `${data.singular[name]}: click its foot, or aim with the arrow keys and press Enter. 1 to 4 choose the class; Esc cancels.` : HINT;
  plan.redraw();
}

function add({ x, y }) {
  change(() => review.added.push({ class: placing, x: +(x + data.origin[0]).toFixed(2), y: +(y + data.origin[1]).toFixed(2) }));
  aim(null);
  table.select(added.at(-1));
}

function save() {
  const link = Object.assign(document.createElement("a"), { download: "review.json" });
  link.href = URL.createObjectURL(new Blob([JSON.stringify({ ...STAMP, ...review }, null, 1)], { type: "application/json" }));
  link.click();
}

/** Merge a saved review into this one; where both decide, the file wins. */
async function load(file) {
  try {
    const { format, version, decisions, added: marks } = JSON.parse(await file.text());
    if (format !== STAMP.format || version !== STAMP.version) throw new Error("it is not a review that this page can read");
    if (Object.keys(decisions).some((id) => !known.has(id))) throw new Error("it is the review of another register");
    if ([...Object.values(decisions), ...marks].some((one) => !CLASSES.includes(one.class))) throw new Error("it names an unknown class");
    const own = review.added.filter((mark) => !marks.some((other) => other.x === mark.x && other.y === mark.y));
    change(() => (review = { decisions: { ...review.decisions, ...decisions }, added: [...own, ...marks] }));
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

function restore() {
  try { review = JSON.parse(localStorage.getItem(STORE)) ?? review; } catch { /* the first decision says that storage is off */ }
  update();
}
// Another tab of the same register must not be overwritten by this one's older state.
addEventListener("storage", (event) => event.key === STORE && restore());
addEventListener("resize", () => show(table.selected));
restore();
resume();
