// The reviewer's tasks that take more than one key. While one is under way it has the arrows, Enter and the clicks.
// Each has a `hint`, `arrow`, `confirm` and `end`, and perhaps `key`. One that is done calls `onDone`.

import { positionOf } from "page/assets.js";
import { fromFrame } from "page/clouds.js";
import { data } from "page/data.js";
import { randomHex } from "page/decisions.js";
import { byId } from "page/dom.js";
import { beyondCorridor } from "page/line.js";
import { signed } from "page/numbers.js";

const AIMING_SCALE = 8; // pixels a metre
const AIM_PIXELS = [4, 100]; // for an arrow key, without Shift and with it
const NUDGE_M = [0.01, 0.1];
const RISES = { PageUp: 1, PageDown: -1 };
const CORRIDOR_DRAWN_TO_M = 0.3; // the page's outline of it is simplified

export class Adding {
  /** `onDone` gets the decision, and `onRefusal` the reason and any asset that stands in the way. */
  constructor(plan, assets, onDone, onRefusal) {
    Object.assign(this, { plan, assets, onDone, onRefusal, button: "add", class: Object.keys(data.classes)[0] });
    const around =
      plan.selected && plan.scale < AIMING_SCALE ? { x: plan.selected.east, y: plan.selected.north } : plan.centre;
    plan.aiming = true;
    plan.look(around, Math.max(plan.scale, AIMING_SCALE));
  }

  get hint() {
    const count = Object.keys(data.classes).length;
    return `${data.classes[this.class].title}: click its foot, or aim with the arrow keys and press Enter. 1 to ${count} choose the class; Esc cancels.`;
  }

  arrow([x, y], far) {
    this.plan.pan(x * AIM_PIXELS[+far], y * AIM_PIXELS[+far]);
  }

  confirm({ x, y } = this.plan.centre) {
    const taken = this.assets.rows.find(
      (row) => row.review !== "rejected" && Math.hypot(row.east - x, row.north - y) < data.review.samePlace,
    );
    if (taken)
      this.onRefusal(
        `Nothing was added: ${taken.id} stands there. Accept it, change its class or move its foot.`,
        taken,
      );
    else if (beyondCorridor(x, y) > data.review.beyondCorridor - CORRIDOR_DRAWN_TO_M)
      this.onRefusal("Nothing was added: that place is outside the covered corridor.");
    else
      this.onDone({
        asset: `${data.classes[this.class].prefix}-${randomHex(7).toUpperCase()}`,
        action: "add",
        class: this.class,
        place: positionOf(x, y),
      });
  }

  end() {
    this.plan.aiming = false;
    this.plan.redraw();
  }
}

export class Moving {
  /** `onDone` gets the decision, or nothing if the foot stayed. `onMove` says that the hint has changed. */
  constructor(detail, row, onDone, onMove) {
    Object.assign(this, { detail, row, onDone, onMove, button: "move", draft: [0, 0, 0] });
    for (const view of detail.views)
      view.canvas.onclick = (event) => this.point(view, view.placeAt(event.offsetX, event.offsetY));
    byId("views").classList.add("placing");
    detail.enlarge(false);
    detail.draw(this.draft);
  }

  get hint() {
    const [x, y, z] = this.draft.map((metres) => signed(100 * metres, 0));
    return `Foot: ${x} cm along, ${y} left, ${z} up. Click it from above, and its level from the side; or use the arrows and Page Up or Down. Enter keeps it; Esc cancels.`;
  }

  moveTo(draft) {
    this.draft = draft;
    this.detail.draw(draft);
    this.onMove();
  }

  point(view, [right, up]) {
    this.moveTo(view.isPlan ? [right, up, this.draft[2]] : this.draft.with(2, up));
  }

  arrow([x, y, z = 0], far) {
    this.moveTo([x, -y, z].map((way, axis) => this.draft[axis] + way * NUDGE_M[+far]));
  }

  /** Returns whether the key was the task's. */
  key({ key, shiftKey }) {
    if (key in RISES) this.arrow([0, 0, RISES[key]], shiftKey);
    return key in RISES;
  }

  confirm() {
    const { row, draft } = this,
      foot = positionOf(...fromFrame(this.detail.frame, ...draft));
    this.onDone(
      draft.some(Boolean) && {
        asset: row.id,
        action: "edit",
        place: positionOf(row.east, row.north),
        foot: draft[2] ? foot : foot.slice(0, 2),
      },
    );
  }

  end() {
    for (const view of this.detail.views) view.canvas.onclick = null;
    byId("views").classList.remove("placing");
    this.detail.draw(null);
  }
}
