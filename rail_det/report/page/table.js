// A sortable table. Every row is in the document, so that the browser can find, copy and print them all.
// The rows come in groups, and the style sheet has the browser lay out only the groups in view.

import { element } from "page/dom.js";
import { clamped, fixed } from "page/numbers.js";

const GROUP_ROWS = 40;
const ROW_HEIGHT = 26; // as in the style sheet
const USUAL_WIDTH = 8;
const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
const FORMULA = /^(\s*[-=+@]|[\t\r])/;
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

const textOf = (column, row) =>
  "digits" in column ? fixed(column.value(row), column.digits) : String(column.value(row) ?? "");
const classesOf = (column) => `${"digits" in column ? "number" : ""} ${column.paper ? "paper" : ""}`.trim();
const isEmpty = (key) => key == null || key === "";

export class Table {
  /**
   * A column has a `title` and a `value`; and perhaps `digits`, a key to `order` by, a `colour`, and a `width` in letters.
   * One for `paper` is only printed and downloaded, and one that `names` its row is the row's header.
   */
  constructor(box, columns, source, { sortBy, rowClass = () => "row", onSelect }) {
    Object.assign(this, {
      box,
      columns,
      source,
      sortBy,
      rowClass,
      onSelect,
      way: 1,
      selected: null,
      rows: [],
      lines: new WeakMap(),
    });
    this.heads = columns.map((column) => {
      const button = element("button", { textContent: column.title, onclick: () => this.sort(column) });
      return element("th", { className: classesOf(column), scope: "col" }, button);
    });
    this.head = element("thead", {}, element("tr", {}, ...this.heads));
    this.table = element("table", { className: "long" }, this.head);
    const total = columns.reduce((sum, column) => sum + (column.paper ? 0 : (column.width ?? USUAL_WIDTH)), 0);
    const widths = columns.map(
      (column, n) =>
        `#${box.id} tr > :nth-child(${n + 1}) { width: ${(100 * (column.width ?? USUAL_WIDTH)) / total}% }`,
    );
    box.append(element("style", { media: "screen" }, ...widths), this.table);
    box.tabIndex = 0;
    box.addEventListener("keydown", (event) => {
      if (!(event.key in STEPS) || event.ctrlKey || event.metaKey || event.altKey || this.paused) return;
      event.preventDefault();
      this.step(STEPS[event.key]);
    });
    this.refresh();
  }

  sort(column) {
    Object.assign(this, { way: this.sortBy === column ? -this.way : 1, sortBy: column });
    this.refresh();
    this.reveal();
  }

  /** Empty cells come last either way. */
  sorted() {
    const key = this.sortBy.order ?? this.sortBy.value;
    const compare = ([a], [b]) =>
      isEmpty(a) - isEmpty(b) || (isEmpty(a) ? 0 : this.way * (typeof a === "string" ? byText(a, b) : a - b));
    return this.source()
      .map((row) => [key(row), row])
      .sort(compare)
      .map(([, row]) => row);
  }

  refresh() {
    const before = this.rows;
    this.rows = this.sorted();
    for (const [n, cell] of this.heads.entries()) {
      cell.ariaSort = this.columns[n] !== this.sortBy ? "none" : this.way > 0 ? "ascending" : "descending";
    }
    const lines = this.rows.map((row) => this.lineOf(row));
    if (before.length === lines.length && before.every((row, n) => row === this.rows[n])) return;
    const groups = Array.from({ length: Math.ceil(lines.length / GROUP_ROWS) }, (_, n) =>
      lines.slice(n * GROUP_ROWS, (n + 1) * GROUP_ROWS),
    );
    const { scrollTop } = this.box;
    for (const body of [...this.table.tBodies]) body.remove();
    this.table.append(
      ...groups.map((own) => element("tbody", { style: `--height: ${own.length * ROW_HEIGHT}px` }, ...own)),
    );
    this.box.scrollTop = scrollTop;
  }

  /** A row's element, which is filled again only if its content has changed. */
  lineOf(row) {
    if (!this.lines.has(row))
      this.lines.set(row, { line: element("tr", { ariaSelected: "false", onclick: () => this.select(row) }) });
    const own = this.lines.get(row),
      texts = this.columns.map((column) => textOf(column, row)),
      className = this.rowClass(row);
    const content = [className, ...texts].join("\n");
    if (own.content !== content) {
      Object.assign(own, { content }).line.className = className;
      own.line.replaceChildren(...this.columns.map((column, n) => cellOf(column, row, texts[n])));
    }
    return own.line;
  }

  /** `how` is passed on to `onSelect`. */
  select(row, how = {}) {
    this.lines.get(this.selected)?.line.setAttribute("aria-selected", false);
    this.selected = row ?? null;
    this.lines.get(row)?.line.setAttribute("aria-selected", true);
    this.reveal();
    this.onSelect(this.selected, how);
  }

  reveal() {
    const { box } = this,
      index = this.rows.indexOf(this.selected);
    const least = (index + 2) * ROW_HEIGHT + this.head.offsetHeight - box.clientHeight;
    if (index >= 0) box.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(box.scrollTop, least));
  }

  step(by) {
    this.select(this.rows[clamped(this.rows.indexOf(this.selected) + by, 0, this.rows.length - 1)]);
  }

  /** The rows as they are filtered and sorted, so that a spreadsheet takes no text for a formula. */
  get csv() {
    const quoted = (text) => (/[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const cell = (column, text) => quoted(!("digits" in column) && FORMULA.test(text) ? `'${text}` : text);
    const lines = this.rows.map((row) => this.columns.map((column) => cell(column, textOf(column, row))));
    return `\ufeff${[this.columns.map(({ title }) => quoted(title)), ...lines].join("\r\n")}\r\n`;
  }
}

function cellOf(column, row, text = textOf(column, row)) {
  const cell = element("td", { className: classesOf(column), textContent: text });
  if (column.names) cell.role = "rowheader";
  if (column.colour) cell.prepend(element("span", { className: "dot", style: `background: ${column.colour(row)}` }));
  return cell;
}

/** One that is only printed. */
export function plainTable(columns, rows) {
  const heads = columns.map((column) => element("th", { className: classesOf(column), textContent: column.title }));
  const lines = rows.map((row) => element("tr", {}, ...columns.map((column) => cellOf(column, row))));
  return element(
    "table",
    { className: "plain" },
    element("thead", {}, element("tr", {}, ...heads)),
    element("tbody", {}, ...lines),
  );
}
