// A grid of charts over time, with one cursor through them all. `media/traces.py` describes the data.

import { element, say } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const SMALLEST = { width: 150, height: 76 }, BEST_SHAPE = 2.1; // of a chart, with its title and its axis
const MANY_STEPS = 150;

export const title = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
const share = ({ low, high }, value) => (100 * (value - low)) / (high - low);

function written(value) {
  const size = Math.abs(value), isPlain = !size || (size >= 1e-4 && size < 1e7);
  return (value || 0).toLocaleString("en", { maximumSignificantDigits: 7, notation: isPlain ? "standard" : "scientific" });
}

export const timeAt = ({ unit, per_step: perStep }, step) => (unit === "steps" ? `step ${step}` : `${written(Number((step * perStep).toPrecision(4)))} ${unit}`);

// `place` has shares of the plot, in percent.
function placed(className, place, ...children) {
  const node = element("span", { className }, ...children);
  for (const [side, percent] of Object.entries(place)) node.style[side] = `${percent}%`;
  return node;
}

function drawing(className, path) {
  const [svg, line] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  for (const [name, value] of Object.entries({ class: className, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true })) svg.setAttribute(name, value);
  line.setAttribute("d", path);
  svg.append(line);
  return svg;
}

function pathOf(values, isStepped, end, time, axis) {
  const x = (step) => +share(time, Math.min(step, end)).toFixed(2), y = (value) => +(100 - share(axis, value)).toFixed(2);
  return values.map((value, step) => {
    if (value === null) return "";
    return `${step && values[step - 1] !== null ? "L" : "M"}${x(step)} ${y(value)}${isStepped ? `H${x(step + 1)}` : ""}`;
  }).join("");
}

// The left clip's bar grows to the left, and the right one's to the right.
function totals({ totals: both }, sides) {
  const bars = sides.map((side) => element("div", { className: `side${side}` }, element("b", {}, both[side][0]), element("div", {}, placed(both[side][1] < 0 ? "bar negative" : "bar", { width: 100 * Math.abs(both[side][1]) }))));
  bars.splice(sides.length - 1, 0, element("span", {}, "total"));
  return element("div", { className: sides.length > 1 ? "totals both" : "totals" }, ...bars);
}

// Returns the chart, and a function that puts its cursor at a step, or with null takes it away.
function chartOf(feature, traces, sides, zoom) {
  const { time, steps, endings } = traces, { lines, options, kind, decimals } = feature, axis = zoom ? feature.zoomed : feature.axis;
  const isSame = sides.length > 1 && lines[0].join() === lines[1].join(), drawn = isSame ? [0] : sides;
  const rules = [...axis.ticks.map(([value]) => `M0 ${100 - share(axis, value)}H100`), ...time.ticks.map(([step]) => `M${share(time, step)} 0V100`)];
  const cursor = placed("cursor", {}), plot = element("div", { className: "plot" }, drawing("rules", rules.join("")));
  const colour = (side) => (isSame ? "same" : `side${side}`);
  for (const side of drawn) plot.append(drawing(`line ${colour(side)}`, pathOf(lines[side], feature.is_stepped, steps[side], time, axis)));
  for (const side of sides.filter((side) => endings[side] === "terminated" || steps[side] < Math.max(...steps))) {
    const last = lines[side].at(-1), left = share(time, steps[side]);
    plot.append(placed(`stop side${side}`, { left }), placed(`end side${side} ${endings[side] ?? ""}`, { left, bottom: last === null ? 0 : share(axis, last) }));
  }
  plot.append(cursor);

  const ruler = element("i", { ariaHidden: true }, axis.ticks.map(([, text]) => text).join("\n")); // as wide as the widest
  const values = element("div", { className: axis.ticks.length > 3 ? "y many" : "y" }, ruler, ...axis.ticks.map(([value, text]) => placed("", { bottom: share(axis, value) }, text)));
  const times = element("div", { className: "x" }, ...time.ticks.map(([step, text]) => placed(share(time, step) > 88 ? "last" : "", { left: share(time, step) }, text)));
  const readings = drawn.map((side) => element("output", { className: colour(side), ariaLive: "off" }));
  const remark = isSame ? "same in both" : kind === "action" && !/^action/.test(feature.name) ? "action" : "";
  const means = feature.means.length ? ["mean", ...drawn.map((side) => element("b", { className: colour(side) }, feature.means[side]))] : [];
  const heading = element("div", { className: "heading" }, element("h3", { title: title(feature) }, title(feature)), element("small", {}, remark), element("span", { className: "means" }, ...means), ...readings);
  const chart = element("div", { className: "trace" }, heading, values, plot, times);
  if (feature.totals.length) heading.after(totals(feature, sides));
  chart.classList.toggle("stepped", feature.is_stepped && drawn.length > 1);

  return [chart, (step) => {
    cursor.style.left = `${share(time, step ?? 0)}%`;
    drawn.forEach((side, index) => {
      const value = lines[side][step === steps[side] ? lines[side].length - 1 : step] ?? null;
      say(readings[index], step === null ? "" : value === null ? "–" : (options[value] ?? written(Math.round(value * 10 ** decimals) / 10 ** decimals)));
    });
  }];
}

export class Board {
  #cursors = [];

  // `point` hears of the step under the pointer, and of null when that leaves.
  constructor(point) {
    this.box = element("div", { className: "board" });
    new ResizeObserver(() => this.#arrange()).observe(this.box);
    const follow = ({ target, clientX }) => {
      const plot = target.closest(".trace")?.querySelector(".plot").getBoundingClientRect();
      if (plot) point(Math.round(Math.min(Math.max((clientX - plot.left) / plot.width, 0), 1) * this.span));
    };
    Object.assign(this.box, { onpointermove: follow, onpointerdown: follow, onpointerleave: ({ pointerType }) => pointerType === "mouse" && point(null) });
  }

  // Of the clips on these `sides`, laid over each other.
  show(traces, features, sides, zoom) {
    const charts = features.map((feature) => chartOf(feature, traces, sides, zoom));
    this.span = traces.time.high;
    this.#cursors = charts.map(([, put]) => put);
    this.box.replaceChildren(...charts.map(([chart]) => chart));
    this.box.classList.toggle("dense", this.span > MANY_STEPS);
    this.#arrange();
  }

  cursor(step) {
    this.box.classList.toggle("pointed", step !== null);
    for (const put of this.#cursors) put(step);
  }

  // So many to a row that they come out largest. If they cannot all fit, as many as can.
  #arrange() {
    const { offsetWidth: width, children } = this.box, height = this.box.parentNode?.clientHeight, count = children.length;
    const most = Math.max(1, Math.min(count, Math.floor(width / SMALLEST.width)));
    const tall = (across) => height / Math.ceil(count / across), size = (across) => Math.min(width / across / BEST_SHAPE, tall(across));
    const fitting = Array.from({ length: most }, (_, index) => index + 1).filter((across) => tall(across) >= SMALLEST.height);
    const across = fitting.sort((one, other) => size(other) - size(one))[0] ?? most;
    this.box.style.setProperty("--across", across);
    this.box.style.setProperty("--least", `${SMALLEST.height}px`);
    // A column shares one time axis, so its plots must begin at the same place.
    const gutters = [...children].map((chart) => chart.querySelector(".y i").offsetWidth + 2);
    [...children].forEach((chart, index) => {
      chart.classList.toggle("lowest", index >= count - across);
      chart.style.setProperty("--gutter", `${Math.max(...gutters.filter((_, other) => other % across === index % across))}px`);
    });
  }
}
