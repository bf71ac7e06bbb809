// The selected asset in the review page: its points, its facts and its history.

import { changesItsRow, colourOf } from "page/assets.js";
import { previewCloud, sceneOf, sketchCloud } from "page/clouds.js";
import { BAD, INK } from "page/colours.js";
import { data } from "page/data.js";
import { byId, element, whenResized } from "page/dom.js";
import { fixed } from "page/numbers.js";
import { Orbit } from "page/orbit.js";
import { View } from "page/views.js";

const OWNER = "owner_";
const DONE = { accept: "Accepted", reject: "Rejected", add: "Added", edit: "Edited" };

const factsOf = (row) => [
  row.x == null
    ? "Its coordinates follow when the review is applied"
    : `Foot ${fixed(row.x, data.digits)}, ${fixed(row.y, data.digits)}, ${fixed(row.z, 3)}`,
  `by ${row.method}`,
  row.z_95 != null && `foot's height ±${fixed(row.z_95 * 100, 0)} cm`,
  row.track != null && `${fixed(row.track_distance, 2)} m from track ${row.track}`,
  row.line > 1 && `line ${row.line}`,
  row.points != null && `${row.points} points`,
  row.runs != null && `${row.runs} run${row.runs === 1 ? "" : "s"}`,
  row.doubt && `doubt: ${row.doubt}`,
];

const ownersOf = (row) =>
  Object.entries(row)
    .filter(([name, value]) => name.startsWith(OWNER) && value)
    .map(([name, value]) => `${name.slice(OWNER.length)}: ${value}`);

function entryOf(one) {
  const what = one.foot ? "Foot moved" : changesItsRow(one) ? DONE[one.action] : "Note";
  return `${what} ${one.time.slice(0, 10)}${one.reviewer ? ` by ${one.reviewer}` : ""}${one.note ? `: ${one.note}` : ""}`;
}

export class Detail {
  /** `isFree` says that no task needs the arrow keys. */
  constructor(isFree) {
    this.views = [
      new View(byId("side"), "From the side", [0, 2]),
      new View(byId("along"), "Along the track", [1, 2]),
      new View(byId("above"), "From above", [0, 1]),
    ];
    this.orbit = new Orbit([byId("orbit")], isFree);
    whenResized(byId("above"), () => this.draw());
    byId("enlarge").onclick = () => this.enlarge();
  }

  enlarge(large = byId("enlarge").ariaPressed !== "true") {
    byId("enlarge").ariaPressed = large;
    byId("views").classList.toggle("large", large);
  }

  show(row) {
    const owners = row ? ownersOf(row) : [];
    const lines = row
      ? [
          ...row.decisions.map(entryOf).reverse(),
          factsOf(row).filter(Boolean).join(" · "),
          ...(owners.length ? [`Owner's ${owners.join(" · ")}`] : []),
        ]
      : [];
    byId("name").textContent = row ? `${data.classes[row.class].title} ${row.id}` : "No asset is selected";
    byId("facts").replaceChildren(...lines.map((textContent) => element("p", { textContent })));
    this.load(row);
  }

  /** The pictures are in the frame of the row's foot. An asset that no run found is shown from the sketch of its piece. */
  async load(row) {
    const frame = row && { east: row.east, north: row.north, up: row.up, ahead: row.ahead },
      own = row && { ...row.written, ...row.written.found };
    Object.assign(this, { frame, scene: null });
    if (row && !row.preview) this.draw();
    const cloud =
      row &&
      (row.preview
        ? { points: previewCloud(row.preview, own, frame), up: row.up }
        : await sketchCloud(data.sketches, frame));
    if (this.frame !== frame) return; // another was selected meanwhile
    if (row) {
      frame.up = cloud.up;
      this.scene = sceneOf(cloud.points, data.classes[row.class], colourOf(row), row);
      this.radius = row.radius_95;
    }
    this.draw();
  }

  /** `draft` is where the foot is being moved to. */
  draw(draft = this.draft) {
    const { scene } = Object.assign(this, { draft });
    if (scene)
      scene.feet = [
        { place: [0, 0, 0], colour: INK, radius: this.radius },
        ...(draft ? [{ place: draft, colour: BAD }] : []),
      ];
    for (const view of this.views) view.draw(scene);
    this.orbit.set({
      scenes: [scene],
      titles: [scene && !scene.points.length ? "No points are stored here" : "Drag to turn"],
    });
    byId("views").dataset.points = scene?.points.length ?? "";
  }
}
