// Plays sheets of frames on canvases, all in step, with pause, stepping and speed control.

import { $ } from "./dom.js";

// On the last frame, so that the eye sees where the loop restarts, and how an episode ended.
const REST_SECONDS = 0.35, ENDING_SECONDS = 0.9;
// A film that is too brief to follow starts slowed down, so that it lasts long enough.
const BRIEF_SECONDS = 0.4, SLOWED_SECONDS = 0.7;

// Draw one frame of a sheet that holds `frames` pictures, `columns` to a row. A picture with several
// `views` has them in a grid, as `pictures.tiled` lays them out, and only one `view` is drawn.
export function drawFrame(canvas, sheet, frames, columns, index, views = 1, view = 0) {
  const across = Math.ceil(Math.sqrt(views)), down = Math.ceil(views / across);
  const width = sheet.width / columns / across, height = sheet.height / Math.ceil(frames / columns) / down;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.style.setProperty("--aspect", width / height);
  // Shrinking without smoothing would drop thin lines, small objects and parts of letters.
  canvas.classList.toggle("enlarged", canvas.clientWidth * devicePixelRatio >= width);
  const x = ((index % columns) * across + (view % across)) * width;
  const y = (Math.floor(index / columns) * down + Math.floor(view / across)) * height;
  canvas.getContext("2d").drawImage(sheet, x, y, width, height, 0, 0, width, height);
}

export class Player {
  #film = null; // {frames, fps, draw(index), ends}
  #position = 0; // in frames
  #drawn = -1;
  #paused = false;
  #usualSpeed = null; // the viewer's own, while a brief film has another

  constructor(bar) {
    bar.append($("transport-template").content.cloneNode(true));
    this.bar = bar;
    [this.slider, this.counter, this.speed] = ["input", "output", "select"].map((tag) => bar.querySelector(tag));
    bar.querySelector("[data-do=back]").onclick = () => this.step(-1);
    bar.querySelector("[data-do=forward]").onclick = () => this.step(1);
    bar.querySelector("[data-do=toggle]").onclick = () => this.pause(!this.#paused);
    this.slider.oninput = () => this.seek(this.slider.valueAsNumber);
    let before = performance.now();
    const tick = (now) => {
      this.#advance(Math.min(Math.max(now - before, 0), 250) / 1000);
      before = now;
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  show(film) {
    this.#film = film;
    this.#position = 0;
    this.#drawn = -1;
    this.pause(false);
    if (!film) return;
    this.slider.max = film.frames - 1;
    this.#setSpeed(film.frames / film.fps);
    this.#draw();
  }

  #setSpeed(seconds) {
    const usual = this.#usualSpeed ?? this.speed.value, isBrief = seconds < BRIEF_SECONDS;
    const speeds = [...this.speed.options].map((option) => Number(option.value));
    const slowed = speeds.findLast((speed) => seconds / speed >= SLOWED_SECONDS) ?? speeds[0];
    this.speed.value = isBrief ? Math.min(usual, slowed) : usual;
    this.speed.classList.toggle("slowed", isBrief);
    this.#usualSpeed = isBrief ? usual : null;
  }

  pause(paused) {
    this.#paused = paused;
    this.bar.classList.toggle("paused", paused);
  }

  seek(index) {
    if (!this.#film) return;
    this.pause(true);
    this.#position = (index + this.#film.frames) % this.#film.frames;
    this.#draw();
  }

  step(by) { this.seek(this.#drawn + by); }

  // Returns whether the key was one of the player's.
  onKey(key) {
    const faster = { "-": -1, "+": 1, "=": 1 }[key];
    if (key === " ") this.pause(!this.#paused);
    else if (key === "," || key === ".") this.step(key === "," ? -1 : 1);
    else if (faster) this.speed.selectedIndex = Math.min(Math.max(this.speed.selectedIndex + faster, 0), this.speed.length - 1);
    else return false;
    return true;
  }

  #advance(seconds) {
    if (!this.#film || this.#paused || !this.bar.offsetParent) return;
    const rate = this.#film.fps * this.speed.value;
    this.#position += seconds * rate;
    if (this.#position >= this.#film.frames + (this.#film.ends ? ENDING_SECONDS : REST_SECONDS) * rate) this.#position = 0;
    this.#draw();
  }

  #draw() {
    const index = Math.min(Math.floor(this.#position), this.#film.frames - 1);
    if (index === this.#drawn) return;
    this.#drawn = this.slider.value = index;
    this.counter.textContent = `${index + 1} / ${this.#film.frames}`;
    this.#film.draw(index);
  }
}
