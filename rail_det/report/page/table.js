const ROW_HEIGHT = 28;

/** A sortable table that builds only the rows in view. A column has a title, a `value` and perhaps `digits`, `order` and `colour`. One that `names` its row is the row's header. */
class Table {
  constructor(box, columns, source, { sortBy, rowClass = () => "row", onSelect }) {
    Object.assign(this, { box, columns, source, sortBy, rowClass, onSelect, way: 1, selected: null });
    const table = box.appendChild(document.createElement("table")), head = table.createTHead().insertRow();
    this.body = table.createTBody();
    this.heads = columns.map((column) => {
      const cell = Object.assign(head.appendChild(heading(column)), { tabIndex: 0 });
      cell.onclick = () => { this.way = this.sortBy === column ? -this.way : 1; this.sortBy = column; this.refresh(); };
      cell.onkeydown = (event) => event.key === "Enter" && cell.click();
      return cell;
    });
    box.onscroll = () => this.draw();
    addEventListener("resize", () => this.draw());
    this.refresh();
  }

  refresh() {
    const key = this.sortBy.order ?? this.sortBy.value;
    this.rows = this.source().map((row) => [key(row) ?? Infinity, row]).sort(([a], [b]) => this.way * (a < b ? -1 : a > b ? 1 : 0)).map(([, row]) => row);
    this.heads.forEach((cell, n) => cell.setAttribute("aria-sort", this.columns[n] !== this.sortBy ? "none" : this.way > 0 ? "ascending" : "descending"));
    this.draw();
  }

  select(row) {
    this.selected = row ?? null;
    const index = this.rows.indexOf(row), box = this.box;
    if (index >= 0) box.scrollTop = Math.min(index * ROW_HEIGHT, Math.max(box.scrollTop, (index + 3) * ROW_HEIGHT - box.clientHeight));
    this.draw();
    this.onSelect(this.selected);
  }

  step(by) {
    this.select(this.rows[Math.max(0, Math.min(this.rows.length - 1, this.rows.indexOf(this.selected) + by))]);
  }

  draw() {
    const count = Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 10;
    const first = Math.max(0, Math.min(this.rows.length - count, Math.floor(this.box.scrollTop / ROW_HEIGHT) - 5)), shown = this.rows.slice(first, first + count);
    const spacer = (rows) => { const line = document.createElement("tr"); line.style.height = `${rows * ROW_HEIGHT}px`; return line; };
    this.body.replaceChildren(spacer(first), ...shown.map((row) => this.line(row)), spacer(this.rows.length - first - shown.length));
  }

  line(row) {
    const line = Object.assign(document.createElement("tr"), { className: this.rowClass(row), onclick: () => this.select(row) });
    line.setAttribute("aria-selected", row === this.selected);
    fillCells(line, this.columns, row);
    return line;
  }
}

function fillCells(line, columns, row) {
  for (const column of columns) {
    const cell = line.insertCell(), value = column.value(row);
    cell.textContent = "digits" in column ? fixed(value, column.digits) : value ?? "";
    if ("digits" in column) cell.className = "number";
    if (column.names) cell.setAttribute("role", "rowheader");
    if (column.colour) cell.prepend(Object.assign(document.createElement("span"), { className: "dot", style: `background: ${column.colour(row)}` }));
  }
}

const heading = (column) => Object.assign(document.createElement("th"), { textContent: column.title, className: "digits" in column ? "number" : "" });

/** Every row at once, for paper. */
function wholeTable(columns, rows) {
  const table = Object.assign(document.createElement("table"), { className: "plain" }), body = table.createTBody();
  table.createTHead().insertRow().append(...columns.map(heading));
  for (const row of rows) fillCells(body.appendChild(document.createElement("tr")), columns, row);
  return table;
}
