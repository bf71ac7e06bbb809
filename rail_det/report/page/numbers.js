// Numbers as people read them.

export const fixed = (value, digits) => (value == null ? "" : value.toFixed(digits));
export const signed = (value, digits) => (value > 0 ? "+" : "") + value.toFixed(digits);
export const clamped = (value, least, most) => Math.min(most, Math.max(least, value));

/** The first of 1, 2, 5, 10, ... that is at least `least`. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

/** The multiples of `step` from `low` to `high`. */
export function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-6);
  return Array.from({ length: Math.floor(high / step + 1e-6) - first + 1 }, (_, n) => (first + n) * step);
}
