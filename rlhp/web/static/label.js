// The labelling view: the pair on screen, the next ones loaded behind it, and Undo.

import { get, oneAtATime } from "./api.js";
import { $, CHOICE_NAMES, say, whenChanged } from "./dom.js";
import { ANONYMOUS, labeller } from "./names.js";
import * as outbox from "./outbox.js";
import { getClips, Stage } from "./stage.js";
import { client, notify, onUpdate, state, update } from "./state.js";
import { isDone, takesChanges } from "./status.js";

const PRELOADED = 3, UNDO_DEPTH = 100;
const SHORTEST_LOOK_MS = 500; // nobody can judge a pair sooner, so such a press was meant for the last one
const KEYS = { arrowleft: "left", l: "left", arrowright: "right", r: "right", arrowdown: "equal", e: "equal", arrowup: "skip", s: "skip" };
const stage = new Stage("");
let shownAt = 0, answeredAt = -Infinity, tappedAt = -Infinity;

const shown = () => (state.queue[0]?.clips && takesChanges() ? state.queue[0] : null);
export const held = () => state.queue.map(({ pair }) => pair.pair_id);

// Pairs that this browser has answered or taken back, and that the run may not know about yet.
const inTransit = () => outbox.unsentHere().flatMap((item) => item.pairId ?? []);
export const toRenew = () => held().filter((pairId) => !inTransit().includes(pairId));

// An undone pair stays: its labeller may answer it again, even if someone else has.
export function drop(pairIds) {
  const lost = (entry) => !entry.undone && pairIds.includes(entry.pair.pair_id);
  if (state.queue.some(lost)) update({ queue: state.queue.filter((entry) => !lost(entry)) });
}

const loadClips = oneAtATime(async () => {
  for (let entry; (entry = state.queue.find(({ clips }) => !clips)); update()) {
    entry.clips = await getClips(entry.pair).catch((error) => {
      if (entry === state.queue[0] && state.online) notify(`Cannot load this pair’s clips. ${error.message}`);
      throw error;
    });
  }
});

export const refill = oneAtATime(async () => {
  loadClips();
  while (state.queue.length < PRELOADED) {
    const { run } = state, known = [...held(), ...inTransit()];
    const pair = await get("api/pair", { client, labeller: labeller(), held: known.join() });
    if (!pair || run !== state.run || isDone()) return;
    if (!held().includes(pair.pair_id)) update({ queue: [...state.queue, { pair }] });
    loadClips();
  }
});

function answer(choice) {
  const looked = performance.now() - shownAt;
  if (performance.now() - answeredAt < SHORTEST_LOOK_MS) return notify("Your answer counts once. The second press came too soon to be meant for another pair.");
  if (isDone()) return notify("Not counted: labelling has ended on this page.");
  if (state.isRefused) return notify("Not counted: this address no longer leads to your run.");
  if (!shown()) return notify(state.queue.length ? "Not counted: the pair is still loading." : "Not counted: there is no pair on screen.");
  if (looked < SHORTEST_LOOK_MS) return notify("Not counted: this pair had only just appeared.");
  answeredAt = performance.now();
  const { pair } = shown(), name = labeller();
  const body = { pair_id: pair.pair_id, choice, labeller: name, seconds: Math.round(looked) / 1000, beside_others: true };
  document.querySelector(`#choices [data-choice=${choice}]`).animate({ scale: [0.95, 1] }, 180);
  outbox.add("POST", "api/labels", pair.pair_id, { body });
  update({
    queue: state.queue.slice(1),
    answered: [...state.answered, { pair, labeller: name }].slice(-UNDO_DEPTH),
    unnamed: name === ANONYMOUS ? [...state.unnamed, pair.pair_id] : state.unnamed,
    last: `You answered: ${CHOICE_NAMES[choice]}`,
    notice: "",
  });
  refill();
}

const canUndo = () => state.answered.length > 0 && takesChanges();

function undo() {
  if (!canUndo()) return;
  answeredAt = -Infinity;
  const { pair, labeller: name } = state.answered.at(-1);
  outbox.add("DELETE", `api/labels/${pair.pair_id}`, pair.pair_id, { query: { client, labeller: name } });
  update({
    queue: [{ pair, undone: true }, ...state.queue.filter((entry) => entry.pair.pair_id !== pair.pair_id)],
    answered: state.answered.slice(0, -1),
    unnamed: state.unnamed.filter((pairId) => pairId !== pair.pair_id),
    last: "Undone. Here is that pair again.",
  });
  loadClips();
}

export function onKey(key, repeat) {
  const isUndo = ["z", "u", "backspace"].includes(key);
  if (!isUndo && !Object.hasOwn(KEYS, key)) return stage.onKey(key);
  if (!repeat) isUndo ? undo() : answer(KEYS[key]);
  return true;
}

// Time spent on another view or tab is not time spent on this pair.
const startClock = whenChanged(() => (shownAt = performance.now()));

onUpdate(() => {
  if (isDone()) state.queue = []; // the run has taken them back
  const entry = shown(), undoing = state.online && outbox.unsentHere().some(({ method, pairId }) => method === "DELETE" && pairId === held()[0]);
  stage.show(entry?.pair, entry?.clips);
  startClock(entry, state.view, document.hidden);
  for (const button of $("choices").children) button.ariaDisabled = !entry;
  $("undo").disabled = !canUndo();
  say($("last"), undoing ? "Undoing…" : state.last);
});

$("undo").onclick = () => {
  if (performance.now() - tappedAt < SHORTEST_LOOK_MS) return notify("One answer was undone. Press Undo again for the one before it.");
  tappedAt = performance.now();
  undo();
};
$("choices").onclick = (event) => {
  const choice = event.target.closest("button")?.dataset.choice;
  if (choice) answer(choice);
};
