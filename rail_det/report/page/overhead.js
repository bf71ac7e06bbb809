import { data, rowsOf } from "page/data.js";
import { drawSheet, isOn, sheetTitle, wireSheets } from "page/diagrams.js";
import { byId, element } from "page/dom.js";
import { fixed } from "page/numbers.js";
import { drawSection } from "page/section.js";
import { plainTable, Table } from "page/table.js";

const QUANTITIES = {
  height: ["Wire height", 3, "m"],
  stagger: ["Stagger", 3, "m"],
  gradient: ["Gradient", 1, "mm/m"],
  lean: ["Lean", 1, "mm/m"],
};
const amount = (row, value) =>
  value == null ? "" : `${fixed(value, QUANTITIES[row.quantity][1])} ${QUANTITIES[row.quantity][2]}`;
const alongTheTrack = (row) => (row.track ?? 1e3) * 1e8 + (row.chainage ?? 0);
const TRACK_COLUMN = { title: "Track", value: (row) => row.track, order: alongTheTrack };
const SCHEDULE_COLUMNS = [
  { title: "Mast", value: (row) => row.id, names: true, width: 10 },
  TRACK_COLUMN,
  { title: "At (m)", value: (row) => row.chainage, digits: 1 },
  { title: "From track (m)", value: (row) => row.track_distance, digits: 2 },
  { title: "Height (m)", value: (row) => row.height, digits: 2 },
  { title: "Lean (mm/m)", value: (row) => row.lean, digits: 1 },
  { title: "Towards (°)", value: (row) => row.lean_bearing, digits: 0 },
  { title: "Span (m)", value: (row) => row.span, digits: 1 },
  { title: "Wire (m)", value: (row) => row.wire_height, digits: 3 },
  { title: "Stagger (m)", value: (row) => row.stagger, digits: 3 },
];
const EXCEEDANCE_COLUMNS = [
  { title: "What", value: (row) => QUANTITIES[row.quantity][0] },
  TRACK_COLUMN,
  { title: "From (m)", value: (row) => row.start ?? row.chainage, digits: 0 },
  { title: "To (m)", value: (row) => row.end, digits: 0 },
  { title: "Worst", value: (row) => amount(row, row.value), order: (row) => row.value },
  { title: "±", value: (row) => amount(row, row.uncertainty), order: (row) => row.uncertainty },
  { title: "Limit", value: (row) => amount(row, row.limit), order: (row) => row.limit },
  { title: "Mast", value: (row) => row.mast, names: true },
];

/** The overhead line's part of the page. The screen shows one sheet and one section, and paper gets all sheets. */
export class Overhead {
  constructor(masts, onSelect) {
    Object.assign(this, { masts, sheets: wireSheets(), exceedances: rowsOf(data.exceedances), mast: null });
    const pick = (row) => onSelect(masts().find(({ id }) => id === row.mast));
    this.schedule = new Table(byId("schedule"), SCHEDULE_COLUMNS, masts, {
      sortBy: TRACK_COLUMN,
      rowClass: () => "entry",
      onSelect: (row) => row !== this.mast && onSelect(row),
    });
    if (this.exceedances.length)
      new Table(byId("exceedances"), EXCEEDANCE_COLUMNS, () => this.exceedances, {
        sortBy: TRACK_COLUMN,
        rowClass: () => "entry",
        onSelect: (row) => {
          pick(row);
          this.turnTo(row);
        },
      });
    const list = byId("sheet");
    list.append(...this.sheets.map((sheet) => new Option(sheetTitle(sheet))));
    list.onchange = () => this.draw();
    for (const [id, by] of [
      ["earlier-sheet", -1],
      ["later-sheet", 1],
    ]) {
      byId(id).onclick = () => {
        list.selectedIndex = Math.max(0, Math.min(list.length - 1, list.selectedIndex + by));
        this.draw();
      };
    }
    addEventListener("beforeprint", () => this.layOutForPaper());
    addEventListener("afterprint", () => byId("paper").replaceChildren());
  }

  /** Follow the review's selection, if that is a mast. */
  show(row) {
    const masts = this.masts(),
      before = this.mast;
    this.mast = masts.includes(row)
      ? row
      : masts.includes(this.mast)
        ? this.mast
        : (this.schedule.rows.find((one) => one.wire_height != null) ?? masts[0]);
    if (this.mast) this.schedule.select(this.mast);
    if (this.mast !== before) this.turnTo(this.mast);
  }

  turnTo(row) {
    const index = row
      ? this.sheets.findIndex((sheet) => isOn(sheet, { line: row.line, track: row.track, chainage: row.chainage }))
      : -1;
    if (index >= 0) byId("sheet").selectedIndex = index;
    this.draw();
  }

  draw() {
    const sheet = this.sheets[byId("sheet").selectedIndex];
    byId("diagram").replaceChildren(
      sheet ? drawSheet(sheet, this.masts(), this.exceedances, this.mast) : "There is no wire to draw.",
    );
    byId("section").replaceChildren(this.mast?.section ? drawSection(this.mast) : "");
  }

  layOutForPaper() {
    const masts = this.schedule.rows,
      part = (title, className, ...content) => {
        return content.length ? element("div", { className }, element("h2", { textContent: title }), ...content) : "";
      };
    const table = (columns, rows) => (rows.length ? [plainTable(columns, rows)] : []),
      drawn = byId("all-sections").checked ? masts : [this.mast];
    byId("paper").replaceChildren(
      part("Beyond the limits", "", ...table(EXCEEDANCE_COLUMNS, this.exceedances)),
      part(
        "Wire height and stagger",
        "sheets",
        ...this.sheets.map((sheet) => drawSheet(sheet, masts, this.exceedances)),
      ),
      part("Cross-sections", "sections", ...drawn.filter((mast) => mast?.section).map(drawSection)),
      part("Schedule of masts", "", ...table(SCHEDULE_COLUMNS, masts)),
    );
  }
}
