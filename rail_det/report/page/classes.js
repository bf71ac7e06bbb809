// Classes that a reviewer makes. The register describes them properly once the review is applied.

import { data } from "page/data.js";
import { byId, element } from "page/dom.js";

/** A reviewer's words as a name, as `catalogue.py` makes it; or null if they cannot be one. */
export function className(text) {
  const name = String(text)
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
  return /^\p{L}[\p{L}\p{N}_]{0,39}$/u.test(name) ? name : null;
}

export const isClass = (name) => Object.hasOwn(data.classes, name);

/** Whether a decision's class is the register's, or one that the decision itself may bring. */
export const isSoundClass = (one) =>
  isClass(one.class) || ((one.action === "add" || one.new_class === true) && className(one.class) === one.class);

export function prefixOf(name) {
  const words = name.match(/[a-z]+/g) ?? ["x"];
  const letters = words.length > 1 ? words.map((word) => word[0]).join("") : words[0];
  return isClass(name) ? data.classes[name].prefix : letters.slice(0, 2).toUpperCase();
}

/** Give a new class its button, its place in the filter and its total. */
export function makeClass(name) {
  if (isClass(name)) return;
  const { colours, entry } = data.review.newClass,
    made = Object.values(data.classes).filter((one) => one.isNew).length,
    words = name.replaceAll("_", " "),
    title = words[0].toUpperCase() + words.slice(1);
  data.classes[name] = { ...entry, title, prefix: prefixOf(name), isNew: true };
  data.colours[name] = colours[made % colours.length];
  const button = element("button", {}, title, element("kbd", {}, Object.keys(data.classes).length)),
    [count, dot] = [element("b"), element("span", { className: "dot" })];
  button.dataset.class = count.dataset.total = name;
  dot.style.background = data.colours[name];
  byId("classes").querySelector(".grow").before(button);
  byId("filter").append(element("option", { value: name }, `${title}s`));
  const last = [...document.querySelectorAll("[data-total]")].at(-1).parentElement;
  last.after(element("div", { className: "total" }, count, dot, `${title}s`));
}
