// Shows a pair: two clips in step, as pictures, as charts or as both, with how each one ends.

import { get, getImage } from "./api.js";
import { $, element, say, whenChanged } from "./dom.js";
import { drawFrame, Player } from "./player.js";
import { state } from "./state.js";
import { ChartPanel } from "./traces.js";

const ENDINGS = { terminated: "Episode ended", truncated: "Time limit" };
const MEANINGS = {
  terminated: "The episode came to its own end here, such as a goal or a fall.",
  truncated: "The episode was cut off here. The agent could have gone on.",
};

// With as many digits as it takes to tell this length from the `other` clip's.
export function endsAt(ending, seconds, other = seconds) {
  let digits = Math.min(seconds, other) < 1 ? 2 : 1;
  while (seconds !== other && seconds.toFixed(digits) === other.toFixed(digits)) digits++;
  return `${ENDINGS[ending] ?? "Clip stops"} at ${Number(seconds.toFixed(digits))} s`;
}

export async function getClips(pair) {
  const [traces, images] = await Promise.all([pair.traces && get(pair.traces), pair.is_filmed !== false && Promise.all(pair.sheets.map(getImage))]);
  return { traces, images };
}

export class Stage {
  // The ids of its parts begin with `prefix`.
  constructor(prefix) {
    [this.box, this.task] = [$(`${prefix}stage`), $(`${prefix}task`)];
    this.player = new Player($(`${prefix}transport`));
    this.panel = new ChartPanel("pairs", ["← Left", "Right →"]);
    this.box.querySelector(".clips").after(this.panel.box);
    this.sides = ["left", "right"].map((side) => {
      const views = element("div", { className: "views" });
      const caption = element("figcaption", { id: `${prefix}${side}-ending`, className: "ending" });
      this.box.querySelector(".clips").append(element("figure", {}, views, caption));
      // A canvas for each camera, or one for the whole picture.
      const setCameras = whenChanged((json) => views.replaceChildren(...JSON.parse(json).map((name, view) => {
        const canvas = element("canvas", { id: prefix + side + (view || ""), role: "img", ariaLabel: `The ${side} clip ${name}`.trim() });
        return element("div", {}, element("span", { title: name }, name), canvas);
      })));
      setCameras('[""]');
      return { views, caption, setCameras };
    });
    new ResizeObserver(() => this.#arrange()).observe(this.box);
    const redraw = whenChanged((pairId, clips) => this.#show(clips));
    // Without `clips`, it shows nothing.
    this.show = (pair, clips) => {
      this.pair = pair;
      redraw(pair?.pair_id, clips, state.features);
    };
  }

  // Returns whether the key was one of its own.
  onKey(key) { return (this.box.matches(".unfilmed") ? this.panel : this.player).onKey(key); }

  // Both sides put so many cameras in a row that they come out largest.
  #arrange() {
    const count = Math.max(...this.sides.map(({ views }) => views.children.length)), { width, height } = this.box.querySelector("canvas");
    const size = (across) => Math.min(this.box.clientWidth / 2 / across, (this.box.clientHeight / Math.ceil(count / across)) * (width / height));
    const [across] = Array.from({ length: count }, (_, index) => index + 1).sort((one, other) => size(other) - size(one));
    this.box.style.setProperty("--across", across);
    this.box.style.setProperty("--down", Math.ceil(count / across));
    this.box.classList.toggle("named", count > 1);
    this.box.classList.toggle("abreast", across > 1);
  }

  #show(clips) {
    const { pair, box, sides } = this, [left, right] = (clips && pair.tasks) ?? [];
    clips ? (box.dataset.pair = pair.pair_id) : delete box.dataset.pair;
    say(this.task, left === right ? (left ? `Task: ${left}` : "") : `Left task: ${left ?? "none"}\nRight task: ${right ?? "none"}`);
    if (clips) {
      box.classList.toggle("charted", Boolean(clips.traces));
      box.classList.toggle("unfilmed", !clips.images);
    }
    this.panel.show(clips?.traces);
    if (!clips?.images) return this.player.show(null);

    sides.forEach(({ caption, setCameras }, side) => {
      const ending = pair.endings[side], length = pair.side_seconds[side], other = pair.side_seconds[1 - side];
      const isTold = ending || length < other;
      setCameras(JSON.stringify(pair.cameras?.[side] ?? [""]));
      Object.assign(caption, { textContent: isTold ? endsAt(ending, length, other) : "", title: MEANINGS[ending] ?? "" });
      caption.dataset.ending = ending ?? "";
    });
    const drawPictures = (index) => sides.forEach(({ views, caption }, side) => {
      const frames = pair.side_frames[side], frame = Math.min(Math.floor((index * pair.side_fps[side]) / pair.fps + 1e-6), frames - 1);
      views.querySelectorAll("canvas").forEach((canvas, view, all) => drawFrame(canvas, clips.images[side], frames, pair.columns, frame, all.length, view));
      caption.parentNode.classList.toggle("over", frame === frames - 1 && Boolean(caption.textContent));
    });
    const draw = (index) => {
      drawPictures(index);
      if (clips.traces) this.panel.cursor(Math.ceil(((index + 1) / pair.frames) * clips.traces.time.high - 1e-6));
    };
    this.player.show({ frames: pair.frames, fps: pair.fps, draw, ends: pair.endings.some(Boolean) });
    this.#arrange();
  }
}
