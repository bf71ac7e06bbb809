// The decisions made in this browser about this register, in the form of a review file.
// Decisions are only ever added, an undo too. So tabs, files and the register's record can all be joined by id.

import { data } from "page/data.js";

export const randomHex = (length) =>
  Array.from(crypto.getRandomValues(new Uint8Array(length)), (byte) => (byte % 16).toString(16)).join("");

const inOrder = (a, b) => (a.time < b.time ? -1 : a.time > b.time ? 1 : 0);

/** What a browser's storage holds, or null if that is off. */
export function stored(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

/** Returns whether the browser took it. */
export function store(storage, key, value) {
  try {
    window[storage].setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export class DecisionLog {
  constructor(onChange, onFault) {
    const { register, frames, recorded, aliases } = data.review;
    Object.assign(this, {
      onChange,
      onFault,
      key: `rail-det decisions ${register}`,
      frames: { ...frames },
      reviewer: "",
    });
    Object.assign(this, { all: new Map(), recorded: new Set(recorded), aliases: new Map(aliases) });
    this.steps = stored("sessionStorage", this.key) ?? []; // this tab's, each with the ids of its decisions
    this.join(stored("localStorage", this.key));
    addEventListener("storage", (event) => {
      if (event.key !== this.key) return;
      this.join(stored("localStorage", this.key));
      onChange();
    });
  }

  assetOf({ asset }) {
    return this.aliases.get(asset) ?? asset;
  }

  join(...reviews) {
    for (const review of reviews) {
      Object.assign(this.frames, review?.frames);
      for (const one of review?.decisions ?? []) if (!this.all.has(one.id)) this.all.set(one.id, one);
    }
    const pending = [...this.all.values()].filter(({ id, action }) => !this.recorded.has(id) && action !== "link");
    const all = [...data.review.inForce, ...pending].sort(inOrder);
    this.undone = new Set();
    for (const one of all.toReversed()) if (one.undoes && !this.undone.has(one.id)) this.undone.add(one.undoes);
    // For each asset: its decisions in force, earliest first; whether the register's row is out of date; and whether
    // a decision that shaped that row was taken back.
    this.byAsset = new Map();
    for (const one of all) {
      const own = this.byAsset.get(this.assetOf(one)) ?? { inForce: [] },
        [recorded, undone] = [this.recorded.has(one.id), this.undone.has(one.id)];
      if (one.action !== "undo" && !undone) own.inForce.push(one);
      Object.assign(own, {
        latest: one.time,
        outdated: own.outdated || !recorded,
        revoked: own.revoked || (recorded && undone),
      });
      this.byAsset.set(this.assetOf(one), own);
    }
  }

  /** A decision is later than any that its maker saw on the asset, whatever this computer's clock says. */
  made(decision) {
    const seen = Date.parse(this.byAsset.get(this.assetOf(decision))?.latest) || 0,
      signed = this.reviewer && { reviewer: this.reviewer };
    return {
      id: randomHex(16),
      time: new Date(Math.max(Date.now(), seen + 1)).toISOString(),
      frame: data.review.frame,
      ...signed,
      ...(data.classes[decision.class]?.isNew && { new_class: true }),
      ...decision,
    };
  }

  /** One step, which Undo takes back as a whole. */
  add(...decisions) {
    const made = decisions.map((one) => this.made(one));
    this.steps.push(made.map(({ id }) => id));
    this.keep({ decisions: made });
  }

  /** Take back this tab's last step that is not yet in the register, and return its asset. */
  undo() {
    const open = (step) =>
      [step].flat().filter((id) => this.all.has(id) && !this.undone.has(id) && !this.recorded.has(id));
    const last = (this.steps.map(open).findLast((ids) => ids.length) ?? []).map((id) => this.all.get(id));
    if (last.length) this.keep({ decisions: last.map((one) => this.made(undoing(one))) });
    return last[0] && this.assetOf(last[0]);
  }

  keep(review) {
    this.join(stored("localStorage", this.key), review); // another tab may just have written
    if (!store("localStorage", this.key, this.file) || !store("sessionStorage", this.key, this.steps)) {
      this.onFault("This browser keeps no decisions: save the review before you leave.");
    }
    this.onChange();
  }

  get file() {
    return {
      ...data.review.stamp,
      register: data.review.register,
      frames: this.frames,
      decisions: [...this.all.values()],
    };
  }
}

export const undoing = ({ id, asset }) => ({ asset, action: "undo", undoes: id });
