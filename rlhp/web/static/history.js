// The history view: every label, newest first, to replay and to change.

import { get, getClips, oneAtATime } from "./api.js";
import { $, CHOICE_NAMES, element, number, say, whenChanged } from "./dom.js";
import * as outbox from "./outbox.js";
import { Player } from "./player.js";
import { labeller, onUpdate, state, update } from "./state.js";
import { hasClosed } from "./status.js";

const PAGE = 50;
const player = new Player($("replay-transport"));
let wanted = PAGE;

export const onKey = (key) => player.onKey(key);

export const refresh = oneAtATime(async () => {
  const query = { limit: wanted, ...(state.mine && { labeller: labeller() }) };
  const loaded = JSON.stringify([state.run, state.status.revision, query]);
  if (loaded !== state.history.loaded) {
    const page = state.status.has_labels ? await get("api/labels", query) : { labels: [], more: false };
    const same = page.labels.find((entry) => entry.position === state.selected?.entry.position);
    const selected = same ? Object.assign(state.selected, { entry: same }) : page.labels[0] && { entry: page.labels[0] };
    update({ history: { entries: page.labels, more: page.more, loaded }, selected });
  }
  if (state.selected?.error || (state.selected && !state.selected.started)) loadClips(state.selected);
});

async function loadClips(selected) {
  selected.started = true;
  try {
    Object.assign(selected, { images: await getClips(selected.entry), error: null });
  } catch (error) {
    selected.error = error.message;
  }
  update();
}

function select(position) {
  if (position === state.selected?.entry.position) return;
  update({ selected: { entry: state.history.entries.find((entry) => entry.position === position) } });
  loadClips(state.selected);
}

function fill(button, entry) {
  const when = new Date(entry.time * 1000), today = when.toDateString() === new Date().toDateString();
  const time = when.toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "short" });
  const details = [entry.labeller, entry.seconds !== null && `${entry.seconds.toFixed(1)} s`, entry.repeat_of && "repeat", entry.changed && "changed"];
  button.replaceChildren(element("b", {}, CHOICE_NAMES[entry.choice]), element("time", {}, time), element("span", {}, details.filter(Boolean).join(" · ")));
}

// Rows stay where they are, so that the focus does.
const drawList = whenChanged((entries) => {
  const list = $("entries"), kept = new Set(entries.map((entry) => entry.position));
  for (const row of [...list.children]) if (!kept.has(row.value)) row.remove();
  entries.forEach((entry, index) => {
    if (list.children[index]?.value !== entry.position) {
      const row = element("li", { value: entry.position }, element("button", { onclick: () => select(entry.position) }));
      list.insertBefore(row, list.children[index] ?? null);
    }
    fill(list.children[index].firstChild, entry);
  });
});

const play = whenChanged((images) => {
  images ? player.showPair(state.selected.entry, images, [$("replay-left"), $("replay-right")]) : player.show(null);
  $("replay-stage").toggleAttribute("data-pair", Boolean(images));
});

function consequence({ phase, learns_reward: trains, teaches_more: more }) {
  if (hasClosed()) return "The run has closed, so nothing can be changed here.";
  if (phase === "browsing") return "No training is going on. Progress has the command that trains on your changes.";
  if (phase === "finished") return more ? "After a change, Progress offers to train on it." : "A change is saved, but this run has ended.";
  return trains ? "Change it, and training follows." : "A change is saved with the other labels.";
}

onUpdate(() => {
  const { history, selected } = state;
  drawList(history.entries);
  for (const row of $("entries").children) row.firstChild.ariaCurrent = row.value === selected?.entry.position ? "true" : null;
  $("older").hidden = !history.more;
  $("no-entries").hidden = history.entries.length > 0;
  const empty = state.mine ? `No labels by ${labeller()} yet.` : "No labels yet. Those you give appear here, to replay and change.";
  say($("no-entries"), history.loaded ? empty : state.online ? "Loading…" : "The labels cannot be shown while the run is not answering.");
  $("replay").hidden = !selected;
  play(selected?.images);
  if (!selected) return;

  const { entry } = selected, pending = outbox.unsentHere().findLast((item) => item.pairId === entry.pair_id && item.method === "PUT");
  const own = pending?.body.choice ?? entry.answers.find(([name]) => name === labeller())?.[1];
  for (const button of $("changes").children) {
    button.ariaPressed = button.dataset.choice === own;
    button.disabled = !selected.images || hasClosed();
  }
  say($("replay-empty"), selected.error ? `Cannot load these clips. ${selected.error}` : "Loading the clips…");
  const whose = entry.labeller === labeller() ? "" : `${entry.labeller} answered “${CHOICE_NAMES[entry.choice]}”; the buttons give your own answer beside it. `;
  say($("replay-about"), pending ? "Saving…" : `${whose}Given at step ${number(entry.step)}. ${consequence(state.status)}`);
});

$("changes").onclick = (event) => {
  const choice = event.target.closest("button:enabled")?.dataset.choice, pairId = state.selected?.entry.pair_id;
  if (choice) outbox.add("PUT", `api/labels/${pairId}`, pairId, { body: { choice, labeller: labeller() } });
};
$("older").onclick = () => {
  wanted += PAGE;
  refresh();
};
$("mine").onchange = () => {
  update({ mine: $("mine").checked });
  refresh();
};
