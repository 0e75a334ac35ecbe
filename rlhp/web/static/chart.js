// A small line chart that stretches to its box.

import { element } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const inNotation = (notation, digits) => new Intl.NumberFormat("en", { notation, maximumSignificantDigits: digits }).format;
const [compact, scientific] = [inNotation("compact", 3), inNotation("scientific", 2)];
export const short = (value) => (value && Math.abs(value) < 0.001 ? scientific : compact)(value);

const axis = (className, ...texts) => element("div", { className }, ...texts.map((text) => element("span", {}, text)));

function shape(tag, attributes) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// `points` are [x, y], with x rising from 0. The axes span them, unless `low`, `high` or `end` is given.
// A dotted line stands at each x of `marks`. Returns a function that puts a cursor at an x.
export function drawChart(box, points, options = {}) {
  if (!points.length) return () => {};
  const values = points.map(([, y]) => y);
  const { format = short, unit = "steps", low = Math.min(...values), high = Math.max(...values), end = points.at(-1)[0], marks = [] } = options;
  const across = (x) => (100 * x) / (end || 1), down = (y) => (high > low ? (100 * (high - y)) / (high - low) : 50);
  const svg = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  svg.append(...marks.filter((x) => x <= end).map((x) => shape("line", { class: "mark", x1: across(x), x2: across(x), y1: 0, y2: 100 })));
  svg.append(shape("path", { d: `M${points.map(([x, y]) => `${across(x)} ${down(y)}`).join("L")}h0` }));
  box.replaceChildren(axis("y", format(high), format(low)), svg, axis("x", "0", `${short(end)} ${unit}`));
  const cursor = shape("line", { y1: 0, y2: 100 });
  return (x) => {
    for (const side of ["x1", "x2"]) cursor.setAttribute(side, across(x));
    svg.append(cursor);
  };
}
