import { INK } from "page/colours.js";

/** An SVG picture, so that it prints sharply. */
export class Drawing {
  constructor(width, height, title) {
    this.root = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    for (const [name, value] of Object.entries({
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": title,
      "font-size": 10,
    }))
      this.root.setAttribute(name, value);
  }

  add(tag, attributes, text = "") {
    const element = this.root.appendChild(document.createElementNS(this.root.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  line(places, stroke, more = {}) {
    return this.add("path", {
      d: `M${places.map((place) => place.map((value) => value.toFixed(1))).join("L")}`,
      fill: "none",
      stroke,
      ...more,
    });
  }

  dot(cx, cy, fill, r = 2.5) {
    return this.add("circle", { cx, cy, r, fill });
  }

  /** With a pale edge, so that it can be read over lines. */
  text(x, y, words, anchor = "middle", fill = INK, more = {}) {
    return this.add(
      "text",
      { x, y, "text-anchor": anchor, fill, stroke: "#fff", "stroke-width": 2.5, "paint-order": "stroke", ...more },
      words,
    );
  }
}
