// Clips without pictures: a chart for each chosen feature, on one scale for both sides.

import { drawChart } from "./chart.js";
import { element } from "./dom.js";
import { browserWide, state, update } from "./state.js";

const title = ({ name, unit }) => (unit ? `${name} (${unit})` : name);
const storageKey = () => `rlhp.features.${state.run}`;
const choice = ({ first }) => ({ shown: first, zoom: false, ...browserWide.get(storageKey()) });

// Fills a box for each side. Returns, for each, a function that puts its cursors at a time.
export function drawTraces(boxes, traces) {
  const { features, sides, fps } = traces, { shown, zoom } = choice(traces);
  const end = (Math.max(...sides.map((side) => side[0].length)) - 1) / fps;
  return boxes.map((box, side) => {
    box.replaceChildren();
    const cursors = shown.filter((index) => index in features).map((index) => {
      const both = sides.flatMap((values) => values[index]), chart = element("div", { className: "chart" });
      const { low, high } = zoom ? { low: Math.min(...both), high: Math.max(...both) } : features[index];
      box.append(element("div", {}, element("h3", { title: title(features[index]) }, title(features[index])), chart));
      return drawChart(chart, sides[side][index].map((value, step) => [step / fps, value]), { unit: "s", low, high, end });
    });
    return (time) => cursors.forEach((put) => put(time));
  });
}

export class FeatureMenu {
  #names = null;

  constructor(bar) {
    this.list = element("div", { className: "card" });
    this.box = element("details", { className: "features", hidden: true }, element("summary", {}, "Features"), this.list);
    bar.append(this.box);
    this.list.addEventListener("change", ({ target }) => {
      const [zoom, ...ticks] = this.list.querySelectorAll("input");
      if (!ticks.some((tick) => tick.checked)) target.checked = true;
      const features = { zoom: zoom.checked, shown: ticks.flatMap((tick, index) => (tick.checked ? [index] : [])) };
      browserWide.set(storageKey(), features);
      update({ features });
    });
    addEventListener("pointerdown", ({ target }) => (this.box.open &&= this.box.contains(target)));
    addEventListener("keydown", ({ key }) => (this.box.open &&= key !== "Escape"));
  }

  show(traces) {
    this.box.hidden = !traces;
    if (!traces) return;
    const names = ["Zoom in on this pair", ...traces.features.map(title)], { shown, zoom } = choice(traces);
    if (names.join("\n") !== this.#names) this.list.replaceChildren(...names.map((name) => element("label", {}, element("input", { type: "checkbox" }), name)));
    this.#names = names.join("\n");
    this.list.querySelectorAll("input").forEach((tick, index) => (tick.checked = index ? shown.includes(index - 1) : zoom));
  }
}
