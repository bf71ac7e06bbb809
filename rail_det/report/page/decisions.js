const randomHex = (length) => Array.from(crypto.getRandomValues(new Uint8Array(length)), (byte) => (byte % 16).toString(16)).join("");
const newAssetId = (name) => `${data.classes.find((one) => one.name === name).prefix}-${randomHex(7).toUpperCase()}`;

/**
 * The decisions made in this browser about this register, in the form of a review file.
 * Decisions are only ever added, an undo too. So tabs, files and the register's record can all be joined by id.
 */
class DecisionLog {
  constructor(onChange, onFault) {
    const { register, frames, recorded, aliases } = data.review;
    Object.assign(this, { onChange, onFault, key: `rail-det decisions ${register}`, frames: { ...frames } });
    Object.assign(this, { all: new Map(), recorded: new Set(recorded), aliases: new Map(aliases), own: [] });
    try { this.own = JSON.parse(sessionStorage.getItem(this.key)) ?? []; } catch { /* the first decision says that storage is off */ }
    this.restore();
    addEventListener("storage", (event) => { if (event.key === this.key) { this.restore(); onChange(); } });
  }

  restore() {
    try { this.join(JSON.parse(localStorage.getItem(this.key)) ?? { decisions: [] }); } catch { this.index(); }
  }

  join({ frames, decisions }) {
    Object.assign(this.frames, frames);
    for (const decision of decisions) if (!this.all.has(decision.id)) this.all.set(decision.id, decision);
    this.index();
  }

  /** Group by asset, earliest first, what is in force and not yet in the register. */
  index() {
    const all = [...this.all.values()].sort((a, b) => (a.time < b.time ? -1 : a.time > b.time ? 1 : 0));
    this.undone = new Set(all.map((one) => one.undoes));
    this.pending = new Map();
    for (const one of all) {
      if (this.recorded.has(one.id) || this.undone.has(one.id) || !["accept", "reject", "add"].includes(one.action)) continue;
      const asset = this.aliases.get(one.asset) ?? one.asset;
      this.pending.set(asset, [...(this.pending.get(asset) ?? []), one]);
    }
  }

  /** The decision that this page adds to a row, unless the register holds a later one. */
  latest(row) {
    const last = this.pending.get(row.id)?.at(-1);
    return last && last.time > (row.time ?? "") ? last : undefined;
  }

  get additions() {
    return [...this.pending].flatMap(([id, own]) => own.filter((one) => one.action === "add" && (one.frame ?? data.review.frame) === data.review.frame).slice(0, 1).map((one) => ({ ...one, asset: id })));
  }

  /** A decision is later than any that its maker saw on the asset, whatever this computer's clock says. */
  add(decision, row) {
    const seen = [row?.time, this.pending.get(decision.asset)?.at(-1).time].filter(Boolean).map((time) => Date.parse(time) + 1);
    const made = { id: randomHex(16), time: new Date(Math.max(Date.now(), ...seen)).toISOString(), frame: data.review.frame, ...decision };
    if (made.action !== "undo") this.own.push(made.id);
    this.keep({ decisions: [made] });
  }

  /** Take back this tab's last decision that is not yet in the register, and return its asset. */
  undo() {
    const last = this.all.get(this.own.findLast((id) => this.all.has(id) && !this.undone.has(id) && !this.recorded.has(id)));
    if (last) this.add({ asset: last.asset, action: "undo", undoes: last.id });
    return last?.asset;
  }

  keep(review) {
    this.restore(); // another tab may just have written
    this.join(review);
    try {
      localStorage.setItem(this.key, JSON.stringify(this.file));
      sessionStorage.setItem(this.key, JSON.stringify(this.own));
    } catch {
      this.onFault("This browser keeps no decisions: save the review before you leave.");
    }
    this.onChange();
  }

  get file() {
    return { ...data.review.stamp, register: data.review.register, frames: this.frames, decisions: [...this.all.values()] };
  }

  /** Join a saved review to this one. `known` are the ids of the page's rows. */
  load(text, known) {
    let review;
    try { review = JSON.parse(text); } catch { /* the next line says so */ }
    if (review?.format !== data.review.stamp.format || !review.decisions) throw new Error("it is not a review file");
    if (review.version === 1) review = fromVersion1(review, known);
    else if (review.version !== data.review.stamp.version) throw new Error("a later release of rail-det wrote it");
    if (!data.review.registers.includes(review.register)) throw new Error("it is the review of another register");
    if (!Array.isArray(review.decisions) || !review.decisions.every(isSound)) throw new Error("it holds a decision that cannot be read");
    const now = new Date().toISOString();
    this.keep({ frames: review.frames, decisions: review.decisions.map((one) => ({ id: randomHex(16), time: now, ...one })) });
  }
}

function isSound(decision) {
  const isClass = data.classes.some(({ name }) => name === decision?.class);
  if (typeof decision?.asset !== "string" || (decision.class != null && !isClass)) return false;
  if (decision.action === "add") return isClass && Array.isArray(decision.place) && decision.place.length > 1 && decision.place.every(Number.isFinite);
  return ["accept", "reject", "edit", "undo"].includes(decision.action);
}

/** Version 1 named no register, and had neither ids nor times. Its ids come from its content, so a second load adds nothing. */
function fromVersion1({ decisions, added = [] }, known) {
  const hash = (text) => [...text].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619) >>> 0, 2166136261).toString(16).padStart(8, "0");
  const verdicts = Object.entries(decisions), file = hash(JSON.stringify([decisions, added]));
  const marks = added.map(({ class: name, x, y }) => {
    const prefix = data.classes.find((one) => one.name === name)?.prefix;
    return { asset: `${prefix}-${hash(`${name} ${x} ${y}`).slice(1).toUpperCase()}`, action: "add", class: name, place: [x, y] };
  });
  const all = [...verdicts.map(([asset, one]) => ({ asset, action: one?.verdict, class: one?.class })), ...marks];
  const fits = !verdicts.length || verdicts.some(([asset]) => known.has(asset));
  return { register: fits && data.review.register, decisions: all.map((one, n) => ({ id: `${file}-${n}`, frame: data.review.frame, ...one })) };
}
