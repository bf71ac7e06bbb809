// The controls over a page's main table: its search, its filters, and its download.

import { data } from "page/data.js";
import { byId, download } from "page/dom.js";

const NEAR_M = 50; // of a chainage that is sought
const FEWEST_DIGITS = 4; // from which a number may also be part of an owner's id

/** In metres, from "1250", "1+250" or "km 1.25"; or NaN. */
function chainageIn(text) {
  const [, km, number, metres] =
    text.trim().match(/^(km\s*)?(-?\d+(?:[.,]\d*)?)(?:\s*\+\s*(\d+(?:[.,]\d*)?))?\s*m?$/) ?? [];
  const [first, second] = [number, metres ?? "0"].map((one) => Number(one?.replace(",", ".")));
  return km || metres ? 1000 * first + second : first;
}

/** A function that says how far a row is from what is sought: 0 at best, and Infinity if it does not fit. */
function measureOf(query) {
  const text = query.trim().toLowerCase(),
    at = chainageIn(text);
  const [from, to] = text.split(/(?<=\d)\s*(?:-|–|to)\s*/).map(chainageIn);
  return (row) => {
    const names = [row.owner_id, row.reference_id, row.id].map((name) => name?.toLowerCase() ?? "");
    if (!text || names.includes(text)) return 0;
    const chainage = row.chainage ?? Number.NaN,
      apart = Math.max(0, (row.start ?? chainage) - at, at - (row.end ?? chainage));
    if (apart <= NEAR_M) return 1 + apart;
    if (chainage >= from && chainage <= to) return 1;
    const inNames = Number.isNaN(at) ? names : text.length >= FEWEST_DIGITS ? names.slice(0, 2) : [];
    return inNames.some((name) => name.includes(text)) ? 2 + NEAR_M : Infinity;
  };
}

/** The columns that a list needs on site. */
export const COORDINATE_COLUMNS = ["x", "y", "z"].map((axis) => ({
  title: axis,
  value: (row) => row[axis],
  digits: axis === "z" ? 3 : data.digits,
  paper: true,
}));

export class Listing {
  /** `filters` has, for the id of each select, a test of a row against its value. */
  constructor(rows, filters) {
    Object.assign(this, {
      all: rows,
      filters: Object.entries(filters).map(([id, test]) => [byId(id), test]),
      search: byId("search"),
    });
  }

  get rows() {
    const measure = measureOf(this.search.value),
      set = this.filters.map(([{ value }, test]) => [value, test]).filter(([value]) => value);
    return this.all().filter((row) => set.every(([value, test]) => test(row, value)) && measure(row) < Infinity);
  }

  /** `onChange` gets the row that best fits the search, or else the selected one if that is still listed. */
  attach(table, fileName, onChange) {
    const changed = () => {
      table.refresh();
      const measure = measureOf(this.search.value),
        kept = table.rows.includes(table.selected) ? table.selected : undefined;
      const best =
        this.search.value && table.rows.reduce((a, b) => (measure(b) < measure(a) ? b : a), kept ?? table.rows[0]);
      onChange(best || kept);
    };
    for (const [select] of this.filters) select.onchange = changed;
    this.search.oninput = changed;
    this.search.onkeydown = (event) => {
      if (event.key === "Enter") table.box.focus();
    };
    byId("download").onclick = () => download(fileName, "text/csv", table.csv);
    byId("print").onclick = () => print();
    this.table = table;
  }

  /** Say which rows are listed. Paper has no controls to show it. */
  describe() {
    const chosen = this.filters.filter(([{ value }]) => value).map(([select]) => select.selectedOptions[0].text);
    const sought = this.search.value ? [`search “${this.search.value}”`] : [],
      how = [...chosen, ...sought].join(", ");
    byId("count").textContent = `${this.table.rows.length} of ${this.all().length} rows`;
    byId("how").textContent = how && `(${how})`;
  }

  seek(text) {
    this.search.focus();
    this.search.value = text;
    this.search.oninput();
  }

  clear() {
    for (const control of [this.search, ...this.filters.map(([select]) => select)]) control.value = "";
  }
}
