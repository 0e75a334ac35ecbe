// Shows a pair: two clips in step, as pictures or as charts, with how each one ends.

import { get, getImage } from "./api.js";
import { $, element, say, whenChanged } from "./dom.js";
import { drawFrame, Player } from "./player.js";
import { state } from "./state.js";
import { drawTraces, FeatureMenu } from "./traces.js";

const ENDINGS = { terminated: "Episode ended", truncated: "Time limit" };
const MEANINGS = {
  terminated: "The episode came to its own end here, such as a goal or a fall.",
  truncated: "The episode was cut off here. The agent could have gone on.",
};
export const endsAt = (ending, seconds) => `${ENDINGS[ending] ?? "Clip stops"} at ${seconds.toFixed(seconds < 0.1 ? 2 : 1)} s`;

export const getClips = async (pair) => (pair.traces ? { traces: await get(pair.traces) } : { images: await Promise.all(pair.sheets.map(getImage)) });

export class Stage {
  // The ids of its parts begin with `prefix`.
  constructor(prefix) {
    [this.box, this.task] = [$(`${prefix}stage`), $(`${prefix}task`)];
    this.player = new Player($(`${prefix}transport`));
    this.menu = new FeatureMenu(this.player.bar);
    this.sides = ["left", "right"].map((side) => {
      const canvas = element("canvas", { id: prefix + side, role: "img", ariaLabel: `The ${side} clip` });
      const [charts, caption] = [element("div", { className: "traces" }), element("figcaption", { id: `${prefix}${side}-ending`, className: "ending" })];
      this.box.querySelector(".clips").append(element("figure", {}, canvas, charts, caption));
      return { canvas, charts, caption };
    });
    const redraw = whenChanged((pairId, clips) => this.#show(clips));
    // Without `clips`, it shows nothing.
    this.show = (pair, clips) => {
      this.pair = pair;
      redraw(pair?.pair_id, clips, state.features);
    };
  }

  #show(clips) {
    const { pair, box, sides } = this, [left, right] = (clips && pair.tasks) ?? [];
    clips ? (box.dataset.pair = pair.pair_id) : delete box.dataset.pair;
    say(this.task, left === right ? (left ? `Task: ${left}` : "") : `Left task: ${left ?? "none"}\nRight task: ${right ?? "none"}`);
    this.menu.show(clips?.traces);
    if (!clips) return this.player.show(null);

    box.classList.toggle("charted", Boolean(clips.traces));
    const cursors = clips.traces && drawTraces(sides.map(({ charts }) => charts), clips.traces);
    sides.forEach(({ caption }, side) => {
      const ending = pair.endings[side], length = pair.side_seconds[side];
      const isTold = ending || length < pair.side_seconds[1 - side];
      Object.assign(caption, { textContent: isTold ? endsAt(ending, length) : "", title: MEANINGS[ending] ?? "" });
      caption.dataset.ending = ending ?? "";
    });
    const draw = (index) => sides.forEach(({ canvas, caption }, side) => {
      const frames = pair.side_frames[side], frame = Math.min(Math.floor((index * pair.side_fps[side]) / pair.fps + 1e-6), frames - 1);
      if (cursors) cursors[side](Math.min((index + 1) / pair.fps, pair.side_seconds[side]));
      else drawFrame(canvas, clips.images[side], frames, pair.columns, frame);
      caption.parentNode.classList.toggle("over", frame === frames - 1 && Boolean(caption.textContent));
    });
    this.player.show({ frames: pair.frames, fps: pair.fps, draw, ends: pair.endings.some(Boolean) });
  }
}
