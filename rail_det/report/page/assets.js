// The register's rows as the decisions in this browser leave them. `register/applying.py` has the last word.

import { makeClass } from "page/classes.js";
import { data, rowsOf } from "page/data.js";
import { locate } from "page/line.js";

const isHere = (decision) => (decision.frame ?? data.review.frame) === data.review.frame;
const onThePage = ([x, y, z], up) => ({ east: x - data.origin[0], north: y - data.origin[1], up: z ?? up });

/** The position that a decision stores for a place on the page. */
export const positionOf = (east, north, ...up) =>
  [east + data.origin[0], north + data.origin[1], ...up].map((value) => Number(value.toFixed(3)));

/** Whether a decision is more than a note. */
export const changesItsRow = (one) => one.action !== "edit" || Boolean(one.class || one.foot || one.set || one.values);

function addedRow(id, { class: name, place }) {
  const at = onThePage(place, null);
  return {
    id,
    class: name,
    ...at,
    ...locate(at.east, at.north),
    radius_95: data.review.addedRadius,
    method: "reviewer",
    review: "added",
  };
}

/** Where a foot was moved to. Its coordinates in the scan's CRS are left to the register. */
function movedTo(row, foot) {
  const at = onThePage(foot, row.up);
  if (Math.hypot(at.east - row.east, at.north - row.north, at.up - row.up) < 0.002) return {};
  const [before, after] = [locate(row.east, row.north), locate(at.east, at.north)];
  const along = ["chainage", "offset"].map((name) => [
    name,
    row[name] == null ? after[name] : row[name] + after[name] - before[name],
  ]);
  return {
    ...at,
    ...Object.fromEntries(along),
    x: null,
    y: null,
    z: null,
    z_95: null,
    track: null,
    radius_95: data.review.addedRadius,
    method: "reviewer",
  };
}

/** The cells of a row after its decisions in force, or null if it was added and that is taken back. */
function decided(written, { inForce, revoked }) {
  const found = { ...written, ...written.found },
    added = inForce.some(({ action }) => action === "add");
  if (found.review === "added" && !added) return null;
  let [verdict, name, foot] = ["", found.class, null];
  for (const one of inForce) {
    if (one.action !== "edit" || one.class) verdict = one.action;
    if (one.action !== "reject") name = one.class ?? name;
    if (isHere(one)) foot = one.foot ?? foot;
  }
  const row = revoked ? found : written,
    accepted = added ? "added" : name === found.class ? "accepted" : "class changed";
  const review = !verdict ? "" : verdict === "reject" ? "rejected" : accepted;
  const doubt = !verdict ? found.doubt : verdict === "reject" ? "rejected in review" : "";
  return { ...row, ...(foot && movedTo(row, foot)), class: name, review, doubt };
}

export class Assets {
  constructor(log) {
    Object.assign(this, { log, written: new Map(rowsOf(data.assets).map((row) => [row.id, row])), byId: new Map() });
    this.refresh();
  }

  /** A row stays one object for as long as it is listed. Its `written` is the register's, and `decisions` its history. */
  refresh() {
    for (const one of this.log.all.values()) if (one.class) makeClass(one.class);
    for (const [id, { inForce }] of this.log.byAsset) {
      const addition = !this.written.has(id) && inForce.find((one) => one.action === "add" && one.place && isHere(one));
      if (addition) this.written.set(id, addedRow(id, addition));
    }
    for (const [id, written] of this.written) {
      const own = this.log.byAsset.get(id),
        row = this.byId.get(id);
      if (row && !own) continue;
      const cells = own?.outdated ? decided(written, own) : written,
        decisions = own?.inForce ?? [];
      if (cells)
        this.byId.set(
          id,
          Object.assign(row ?? {}, cells, { written, decisions, moved: decisions.some((one) => one.foot) }),
        );
      else this.byId.delete(id);
    }
    this.rows = [...this.byId.values()];
  }
}

export const statusOf = (row) => row.review || (row.doubt ? "doubtful" : "");
export const colourOf = (row) => data.colours[row.class];
export const isListed = (row) => !row.doubt;
export const isOpen = (row) => !row.review;
