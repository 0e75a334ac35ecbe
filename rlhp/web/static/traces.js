// Clips as charts: laid over each other or side by side, with a legend and a choice of what is shown.

import { Board, timeAt, title } from "./charts.js";
import { element, say, whenChanged } from "./dom.js";
import { browserWide, state, update } from "./state.js";

const KINDS = { info: "Reported in info", observed: "Observation", action: "Action" };

// What the viewer has chosen for one `purpose`, which the browser remembers for each run.
class Choices {
  constructor(purpose) { this.key = () => `rlhp.charts.${purpose}.${state.run}`; }

  // Their own choice of charts holds until the author asks for others.
  of({ first, asked, features }) {
    const stored = browserWide.get(this.key()) ?? {};
    const own = stored.asked === asked && stored.shown?.filter((name) => features.some((feature) => feature.name === name));
    return { zoom: Boolean(stored.zoom), apart: Boolean(stored.apart), shown: own?.length ? own : first };
  }

  change(changes) {
    const features = { ...browserWide.get(this.key()), ...changes };
    browserWide.set(this.key(), features);
    update({ features });
  }
}

class Menu {
  constructor(choices) {
    const list = (this.list = element("div", { className: "card" }));
    this.box = element("details", { className: "chart-menu" }, element("summary", {}, "Charts"), list);
    list.onchange = ({ target }) => {
      const { shown } = choices.of(this.traces), others = shown.filter((name) => name !== target.value);
      target.checked ||= !others.length;
      choices.change({ asked: this.traces.asked, shown: target.checked ? [...others, target.value] : others });
    };
    addEventListener("pointerdown", ({ target }) => (this.box.open &&= this.box.contains(target)));
    addEventListener("keydown", ({ key }) => (this.box.open &&= key !== "Escape"));
    const reset = element("button", { className: "quiet", onclick: () => choices.change({ shown: null }) }, "Back to the first ones");
    this.fill = whenChanged(() => list.replaceChildren(reset, ...Object.entries(KINDS).flatMap(([kind, heading]) => {
      const ticks = this.traces.features.filter((feature) => feature.kind === kind).map((feature) => element("label", {}, element("input", { type: "checkbox", value: feature.name }), title(feature)));
      return ticks.length ? [element("b", {}, heading), ...ticks] : [];
    })));
  }

  show(traces, shown) {
    this.traces = traces;
    this.fill(traces.features.map(title).join("\n"));
    for (const tick of this.list.querySelectorAll("input")) tick.checked = shown.includes(tick.value);
  }
}

export class ChartPanel {
  #step = null;

  // `names` say what the two clips are.
  constructor(purpose, names) {
    const choices = (this.choices = new Choices(purpose));
    const toggle = (name, text, hint) => element("button", { className: "quiet", title: hint, onclick: () => choices.change({ [name]: !choices.of(this.traces)[name] }) }, text);
    this.toggles = { apart: toggle("apart", "Side by side", "Give each clip its own charts"), zoom: toggle("zoom", "Zoom", "Fit the scales to these two clips, not to the whole run") };
    this.boards = [0, 1].map(() => new Board((step) => this.cursor(step)));
    this.legends = names.map((name, side) => element("div", { className: `legend side${side}` }, element("b", {}, name), element("span")));
    [this.menu, this.time, this.note] = [new Menu(choices), element("output", { ariaLive: "off" }), element("p", { className: "note" })];
    const controls = element("div", { className: "controls" }, ...Object.values(this.toggles), this.menu.box, this.time);
    const boards = element("div", { className: "boards" }, ...this.boards.map((board) => board.box));
    this.box = element("div", { className: "chart-panel" }, this.note, boards, element("div", { className: "tools" }, this.legends[0], controls, this.legends[1]));
  }

  show(traces) {
    this.traces = traces;
    this.box.hidden = !traces;
    if (!traces) return;
    const chosen = this.choices.of(traces), sides = traces.steps.map((_, side) => side);
    const features = chosen.shown.map((name) => traces.features.find((feature) => feature.name === name));
    const groups = chosen.apart ? sides.map((side) => [side]) : [sides];
    this.boards.forEach((board, index) => (board.box.hidden = !groups[index]));
    this.boards.forEach((board, index) => board.show(traces, groups[index] ? features : [], groups[index], chosen.zoom));
    this.legends.forEach((legend, side) => {
      legend.classList.toggle("absent", !sides.includes(side));
      legend.dataset.ending = traces.endings[side] ?? "";
      say(legend.lastChild, traces.captions[side] ?? "");
    });
    for (const [name, button] of Object.entries(this.toggles)) button.ariaPressed = chosen[name];
    this.menu.show(traces, chosen.shown);
    say(this.note, traces.note);
    this.cursor(null);
  }

  cursor(step) {
    this.#step = step;
    for (const board of this.boards) board.cursor(step);
    say(this.time, step === null ? "" : `at ${timeAt(this.traces.time, step)}`);
  }

  // Returns whether the key moves the cursor.
  onKey(key) {
    if (!this.traces || (key !== "," && key !== ".")) return false;
    const places = this.traces.time.high + 1;
    this.cursor(key === "." ? ((this.#step ?? -1) + 1) % places : ((this.#step ?? 0) + places - 1) % places);
    return true;
  }
}

let filmPanel;

// In a run without pictures, the agent's film is charts, which go into this `box`. Returns whether it is.
export function showAsCharts(box, film) {
  box.classList.toggle("charted", Boolean(film?.traces));
  if (film?.traces) box.append((filmPanel ??= new ChartPanel("film", ["Untrained", "Your agent"])).box);
  filmPanel?.show(film?.traces);
  return Boolean(film?.traces);
}
