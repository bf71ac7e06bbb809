// The review page's keys. None of them decides while text is typed, or more than once while it is held.

import { isNoShortcut } from "page/dom.js";
import { ARROWS } from "page/gestures.js";

const NEXT_DIGIT_MS = 800; // a digit that follows another so soon is part of a chainage
const MAY_REPEAT = new Set(["j", "k", "ArrowDown", "ArrowUp", "+", "-"]);

/**
 * `keys` has an action for each key, and `classOf` gives the one for a digit, if any. `seek` starts a search with some text.
 * `task` gives the task that is under way, if there is one.
 */
export function listenForShortcuts({ keys, classOf, seek, task, cancel }) {
  let waiting = null; // a digit that may yet turn out to start a chainage
  const taken = () => {
    const digit = waiting?.digit;
    clearTimeout(waiting?.timer);
    waiting = null;
    return digit;
  };
  const settle = () => classOf(taken())?.();

  function typed(digit) {
    if (waiting || !classOf(digit)) seek((taken() ?? "") + digit);
    else waiting = { digit, timer: setTimeout(settle, NEXT_DIGIT_MS) };
  }

  /** The action of a key, or undefined if it is the browser's. */
  function actionOf(event, own) {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (own && key in ARROWS) return () => own.arrow(ARROWS[key], event.shiftKey);
    if (own?.key?.(event)) return () => {};
    const action = own
      ? ({ Enter: () => own.confirm(), Escape: cancel, "+": keys["+"], "-": keys["-"] }[key] ??
        (own.class && classOf(key)))
      : /^\d$/.test(key) || (waiting && /^[.,+]$/.test(key))
        ? () => typed(key)
        : keys[key];
    return action && event.repeat && !MAY_REPEAT.has(key) ? () => {} : action;
  }

  addEventListener(
    "keydown",
    (event) => {
      if (!/^([\d.,+]|Shift)$/.test(event.key)) settle();
      if (event.repeat && event.key === "Enter") event.preventDefault(); // or it would press a button over and over
    },
    true,
  );
  addEventListener("keydown", (event) => {
    const action = isNoShortcut(event) ? undefined : actionOf(event, task());
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("pointerdown", settle, true);
  addEventListener("pagehide", settle);
}
