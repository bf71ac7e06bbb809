// Read a saved review, or say why it cannot be.

import { isSoundClass, prefixOf } from "page/classes.js";
import { data } from "page/data.js";

const ACTIONS = ["accept", "reject", "add", "edit", "link", "undo"];
const TEXTS = ["id", "time", "frame", "undoes", "reviewer", "note"];

const isPosition = (value) => Array.isArray(value) && [2, 3].includes(value.length) && value.every(Number.isFinite);

function isSound(one, frames) {
  if (!ACTIONS.includes(one?.action) || typeof one.asset !== "string") return false;
  if (one.action === "add" && (one.class == null || one.place == null)) return false;
  return (
    TEXTS.every((key) => typeof (one[key] ?? "") === "string") &&
    [one.place, one.foot].every((value) => value == null || isPosition(value)) &&
    (one.class == null || isSoundClass(one)) &&
    (!one.time || Number.isFinite(Date.parse(one.time))) &&
    (!one.frame || Object.hasOwn(frames, one.frame))
  );
}

const hash = (text) =>
  [...text]
    .reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619) >>> 0, 2166136261)
    .toString(16)
    .padStart(8, "0");

/** Version 1 had a verdict for each asset, and named no register. */
function fromVersion1({ decisions, added }, known) {
  const verdicts = Object.entries(decisions).map(([asset, one]) => ({
    asset,
    action: one?.verdict,
    class: one?.class,
  }));
  const marks = [added ?? []].flat().map((one) => ({ action: "add", class: one?.class, place: [one?.x, one?.y] }));
  const fits = !verdicts.length || verdicts.some(({ asset }) => known(asset));
  return { register: fits && data.review.register, decisions: [...verdicts, ...marks] };
}

/** Ids that a file lacks come from its content, so that a second load adds nothing. */
function completed(one, id) {
  const unnamed = one?.action === "add" && !one.asset && isSoundClass(one);
  const asset = unnamed
    ? `${prefixOf(one.class)}-${hash(`${one.class} ${one.place}`).slice(1).toUpperCase()}`
    : one?.asset;
  return { ...one, asset, id: one?.id || id, frame: one?.frame || data.review.frame };
}

/** Its `frames` and `decisions`. `known` says whether the page has an asset. */
export function readReview(text, known) {
  let review;
  try {
    review = JSON.parse(text);
  } catch {
    // the next line says so
  }
  if (review?.format !== data.review.stamp.format || !(review.decisions instanceof Object))
    throw new Error("it is not a review file");
  if (review.version === 1) review = fromVersion1(review, known);
  else if (review.version !== data.review.stamp.version) throw new Error("a later release of rail-det wrote it");
  if (!data.review.registers.includes(review.register)) throw new Error("it is the review of another register");
  const file = hash(JSON.stringify(review.decisions)),
    frames = { ...review.frames, ...data.review.frames };
  const decisions = [review.decisions].flat().map((one, n) => completed(one, `${file}-${n}`));
  if (!decisions.every((one) => isSound(one, frames))) throw new Error("it holds a decision that cannot be read");
  return {
    frames,
    decisions: decisions.map((one) => ({ ...one, time: new Date(one.time || Date.now()).toISOString() })),
  };
}
