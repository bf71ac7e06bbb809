// The register's page: it joins the table, the plan and the detail to the log of decisions.

import { Assets, changesItsRow, colourOf, isListed, isOpen, positionOf, statusOf } from "page/assets.js";
import { className, makeClass } from "page/classes.js";
import { data } from "page/data.js";
import { DecisionLog, store, stored, undoing } from "page/decisions.js";
import { Detail } from "page/detail.js";
import { byId, download } from "page/dom.js";
import { COORDINATE_COLUMNS, Listing } from "page/listing.js";
import { Overhead } from "page/overhead.js";
import { Plan } from "page/plan.js";
import { readReview } from "page/review-file.js";
import { listenForShortcuts } from "page/shortcuts.js";
import { Table } from "page/table.js";
import { Adding, Moving } from "page/tasks.js";

const ASSET_SCALE = 4; // pixels a metre, to which the plan zooms from the whole line
const REVIEWER_KEY = "rail-det reviewer";
const HINT = byId("hint").textContent;

const say = (message) => {
  byId("notice").textContent = message;
};
const log = new DecisionLog(() => update(), say),
  assets = new Assets(log);
const notesOf = (row) =>
  row.decisions
    .map(({ note }) => note)
    .filter(Boolean)
    .join("; ");
const DECIDED = { open: isOpen, decided: (row) => !isOpen(row), moved: (row) => row.moved, noted: notesOf };
const listing = new Listing(() => assets.rows, {
  filter: (row, name) => row.class === name,
  decided: (row, wanted) => DECIDED[wanted]?.(row) ?? statusOf(row) === wanted,
});
const byScore = {
  title: "Score",
  value: (row) => row.score,
  digits: 3,
  width: 7,
  order: (row) => (row.written.score ?? 2) - (row.written.doubt ? 1 : 0),
};
const columns = [
  { title: "Id", value: (row) => row.id, width: 12 },
  { title: "Class", value: (row) => data.classes[row.class].title, colour: colourOf, width: 14 },
  { title: "Chainage (m)", value: (row) => row.chainage, digits: 1, width: 9.5 },
  { title: "Offset (m)", value: (row) => row.offset, digits: 2, width: 7.5 },
  { title: "Radius (cm)", value: (row) => row.radius_95 && row.radius_95 * 100, digits: 1, width: 7.5 },
  byScore,
  { title: "Review", value: (row) => [statusOf(row), row.moved && "moved"].filter(Boolean).join(", "), width: 13 },
  ...(assets.rows.some((row) => row.owner_id)
    ? [{ title: "Owner's id", value: (row) => row.owner_id, width: 11 }]
    : []),
  ...COORDINATE_COLUMNS,
  { title: "Note", value: notesOf, paper: true },
];
const table = new Table(byId("table"), columns, () => listing.rows, {
  sortBy: byScore,
  rowClass: (row) => `row ${statusOf(row)}`,
  onSelect: show,
});
const plan = new Plan(
  () => table.rows,
  (row) => ({ colour: colourOf(row), hollow: !isListed(row) }),
  (row, at) => (task instanceof Adding ? task.confirm(at) : row && table.select(row)),
);
const detail = new Detail(() => !task);
const overhead = new Overhead(
  () => assets.rows.filter((row) => data.classes[row.class].mast && row.class === row.written.class && isListed(row)),
  select,
);
let task = null;

/** With `stay`, the plan keeps its view. */
function show(row, { stay } = {}) {
  if (task?.row && task.row !== row) setTask(null);
  if (stay) Object.assign(plan, { selected: row }).redraw();
  else plan.show(row, plan.isWhole && Math.max(plan.scale, ASSET_SCALE));
  overhead.show(row);
  detail.show(row);
  showControls();
}

function showControls() {
  const row = table.selected,
    pressed = {
      accept: row?.review && isListed(row),
      reject: row?.review === "rejected",
      add: task?.button === "add",
      move: task?.button === "move",
    };
  for (const [id, is] of Object.entries(pressed)) byId(id).ariaPressed = Boolean(is);
  for (const button of document.querySelectorAll("[data-class]"))
    button.ariaPressed = button.dataset.class === (task?.class ?? row?.class);
  byId("clear").ariaDisabled = !row?.decisions.some(changesItsRow);
  byId("hint").textContent = task?.hint ?? HINT;
  byId("hint").classList.toggle("urgent", Boolean(task));
  byId("plan").classList.toggle("placing", task instanceof Adding);
}

/** Also one that the filters hide. */
function select(row, how) {
  if (row && !table.rows.includes(row)) {
    listing.clear();
    table.refresh();
    listing.describe();
  }
  if (row) table.select(row, how);
}

/** Bring all that is shown into line with the log. If the selected row has left the list, the next takes its place. */
function update() {
  const index = table.rows.indexOf(table.selected);
  assets.refresh();
  table.refresh();
  listing.describe();
  overhead.schedule.refresh();
  const listed = assets.rows.filter(isListed),
    detected = assets.rows.filter((row) => row.review !== "added" && row.score != null);
  for (const total of document.querySelectorAll("[data-total]"))
    total.textContent = listed.filter((row) => row.class === total.dataset.total).length;
  byId("progress").textContent = `${detected.filter((row) => !isOpen(row)).length} of ${detected.length} reviewed`;
  if (!table.rows.includes(table.selected)) table.select(table.rows[index] ?? table.rows.at(-1), { stay: true });
  else show(table.selected, { stay: true });
}

const about = (row) => ({ asset: row.id, place: positionOf(row.east, row.north) });

function record(...decisions) {
  say("");
  setTask(null);
  if (decisions.length) log.add(...decisions);
}

function decide(action, name) {
  const row = table.selected,
    next = table.rows[table.rows.indexOf(row) + 1];
  if (!row) return;
  record({ ...about(row), action, class: name ?? row.class });
  if (next) table.select(next);
}

function undo() {
  setTask(null);
  const before = plan.selected,
    asset = log.undo();
  if (assets.byId.has(asset)) select(assets.byId.get(asset));
  else if (asset) selectNearest(before);
}

/** After an addition has gone, the work goes on where it stood. */
function selectNearest(place) {
  const apart = (row) => Math.hypot(row.east - place.east, row.north - place.north);
  if (place && table.rows.length)
    table.select(
      table.rows.reduce((a, b) => (apart(b) < apart(a) ? b : a)),
      { stay: true },
    );
}

function clear() {
  const row = table.selected;
  record(...(row?.decisions ?? []).filter(changesItsRow).map(undoing));
  if (row && !assets.byId.has(row.id)) selectNearest(row);
}

function setTask(make) {
  task?.end();
  task = make?.() ?? null;
  table.paused = Boolean(task);
  showControls();
}

function added(decision) {
  record(decision);
  select(assets.byId.get(decision.asset), { stay: true });
}

function refused(reason, row) {
  say(reason);
  if (row) setTask(null);
  select(row, { stay: true });
}

const resume = (how) => table.select(table.rows.find(isOpen) ?? table.rows[0], how);

async function load({ target }) {
  const [file] = target.files;
  try {
    log.keep(readReview(await file.text(), (asset) => assets.byId.has(asset)));
    say("");
    resume();
  } catch (error) {
    say(`${file.name} was not loaded: ${error.message}.`);
  }
  target.value = "";
}

function newClass(text) {
  const name = className(text);
  if (!name) return say("A class's name starts with a letter, and has up to 40 letters, digits and blanks.");
  makeClass(name);
  if (task?.class) choose(name);
  update();
  say(`Give an asset the class "${data.classes[name].title}" with its button, or add one with M.`);
}

const moved = (decision) => record(...(decision ? [decision] : []));
const choose = (name) => (task?.class ? showControls(Object.assign(task, { class: name })) : decide("accept", name));
const actions = {
  accept: () => decide("accept"),
  reject: () => decide("reject"),
  clear,
  undo,
  add: () => setTask(task instanceof Adding ? null : () => new Adding(plan, assets, added, refused)),
  move: () =>
    task instanceof Moving
      ? task.confirm()
      : setTask(() => detail.scene && new Moving(detail, table.selected, moved, showControls)),
  save: () => download("review.json", "application/json", JSON.stringify(log.file, null, 1)),
  load: () => byId("file").click(),
};
const [next, back] = [1, -1].map((by) => () => table.step(by));

// The second click of a double click would decide on the next asset.
const once = (action) => (event) => {
  if (event.detail < 2) action();
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = once(action);
byId("classes").onclick = (event) => {
  const name = event.target.closest("[data-class]")?.dataset.class;
  if (name) once(() => choose(name))(event);
};
byId("next").onclick = next;
byId("back").onclick = back;
byId("file").onchange = load;

byId("reviewer").value = log.reviewer = stored("localStorage", REVIEWER_KEY) ?? "";
byId("reviewer").oninput = ({ target }) => {
  log.reviewer = target.value.trim().toWellFormed();
  store("localStorage", REVIEWER_KEY, log.reviewer);
};
byId("note").onblur = ({ target }) => {
  const note = target.value.trim().toWellFormed();
  target.value = "";
  if (note && table.selected) record({ ...about(table.selected), action: "edit", note });
};
byId("new-class").onblur = ({ target }) => {
  if (target.value.trim()) newClass(target.value);
  target.value = "";
};
for (const id of ["note", "reviewer", "new-class"]) {
  byId(id).onkeydown = ({ key, target }) => {
    if (key === "Escape" && id !== "reviewer") target.value = "";
    if (key === "Enter" || key === "Escape") table.box.focus();
  };
}

listing.attach(table, "assets.csv", (row) => {
  listing.describe();
  if (row) table.select(row, { stay: row === table.selected });
  else resume();
});
listenForShortcuts({
  keys: {
    ...{ a: actions.accept, r: actions.reject, c: clear, u: undo, m: actions.add, f: actions.move, s: actions.save },
    ...{ j: next, ArrowDown: next, k: back, ArrowUp: back, "+": () => plan.zoom(2), "-": () => plan.zoom(0.5) },
    ...{ v: () => detail.enlarge(), n: () => byId("note").focus(), "/": () => byId("search").select() },
  },
  classOf(digit) {
    const name = Object.keys(data.classes)[digit - 1];
    return name && (() => choose(name));
  },
  seek: (text) => listing.seek(text),
  task: () => task,
  cancel: () => setTask(null),
});
update();
resume({ stay: true });
