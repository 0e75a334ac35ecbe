// The history view: every label, newest first, to replay and to change.

import { get, oneAtATime } from "./api.js";
import { $, CHOICE_NAMES, element, number, say, whenChanged } from "./dom.js";
import * as outbox from "./outbox.js";
import { getClips, Stage } from "./stage.js";
import { labeller, notify, onUpdate, state, update } from "./state.js";
import { hasClosed, isDone } from "./status.js";

const PAGE = 50;
const stage = new Stage("replay-");
let wanted = PAGE;

export const onKey = (key) => stage.player.onKey(key);

const isSame = (one, other) => one.pair_id === other?.pair_id && one.labeller === other.labeller;
const answersTo = async (pairId) => (await get("api/labels", { pair: pairId })).labels;

// Whatever happens to the list, the pair on screen stays until the viewer picks another.
export const refresh = oneAtATime(async () => {
  if (!state.status.has_labels) return update({ history: { entries: [], more: false, loaded: "none" } });
  if (state.linked && state.linked !== state.selected?.entry.pair_id) await follow(state.linked);
  const query = { limit: wanted, ...(state.mine && { labeller: labeller() }) };
  const loaded = JSON.stringify([state.run, state.status.revision, query]), { selected } = state;
  if (loaded !== state.history.loaded) {
    const [page, answers] = await Promise.all([get("api/labels", query), selected && answersTo(selected.entry.pair_id)]);
    const entry = answers?.find((one) => isSame(one, selected.entry)) ?? answers?.[0];
    if (selected) Object.assign(selected, { entry: entry ?? selected.entry, isUndone: !entry });
    update({ history: { entries: page.labels, more: page.more, loaded }, selected: state.selected ?? (page.labels[0] && { entry: page.labels[0] }) });
  }
  if (state.selected?.error || (state.selected && !state.selected.started)) loadClips(state.selected);
});

async function follow(pairId) {
  const [entry] = await answersTo(pairId);
  if (state.linked !== pairId) return;
  if (entry) return update({ selected: { entry } });
  notify(`This run has no label for the pair ${pairId}.`);
  location.replace("#history");
}

async function loadClips(selected) {
  selected.started = true;
  try {
    Object.assign(selected, { clips: await getClips(selected.entry), error: null });
  } catch (error) {
    selected.error = error.message;
  }
  update();
}

function select(entry) {
  if (isSame(entry, state.selected?.entry)) return;
  window.history.replaceState(null, "", `#history/${encodeURIComponent(entry.pair_id)}`);
  update({ selected: { entry }, linked: entry.pair_id });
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
      const row = element("li", { value: entry.position }, element("button", { onclick: () => select(row.entry) }));
      list.insertBefore(row, list.children[index] ?? null);
    }
    list.children[index].entry = entry;
    fill(list.children[index].firstChild, entry);
  });
});

function consequence({ position }, { phase, learns_reward: trains, teaches_more: more, trains_from: first }) {
  if (hasClosed()) return "The run has closed, so nothing can be changed here.";
  if (isDone()) return "You have pressed Done, so nothing can be changed here.";
  if (position < first) return "It was given before the goal changed, so it is kept but no longer trained on.";
  if (phase === "browsing") return "No training is going on. Progress has the command that trains on your changes.";
  if (phase === "finished") return more ? "After a change, Progress offers to train on it." : "A change is saved, but this run has ended.";
  return trains ? "Change it, and training follows." : "A change is saved with the other labels.";
}

onUpdate(() => {
  const { history, selected } = state;
  drawList(history.entries);
  for (const row of $("entries").children) row.firstChild.ariaCurrent = isSame(row.entry, selected?.entry) ? "true" : null;
  $("older").hidden = !history.more;
  $("no-entries").hidden = history.entries.length > 0;
  const empty = state.mine ? `No labels by ${labeller()} yet.` : "No labels yet. Those you give appear here, to replay and change.";
  say($("no-entries"), history.loaded ? empty : state.online ? "Loading…" : "The labels cannot be shown while the run is not answering.");
  $("replay").hidden = !selected;
  stage.show(selected?.entry, selected?.clips);
  if (!selected) return;

  const { entry } = selected, pending = outbox.unsentHere().findLast((item) => item.pairId === entry.pair_id && item.method === "PUT");
  const own = pending?.body.choice ?? (selected.isUndone ? null : entry.answers.find(([name]) => name === labeller())?.[1]);
  for (const button of $("changes").children) {
    button.ariaPressed = button.dataset.choice === own;
    button.disabled = !selected.clips || isDone();
  }
  say($("replay-empty"), selected.error ? `Cannot load these clips. ${selected.error}` : "Loading the clips…");
  const whose = entry.labeller === labeller() ? "" : `${entry.labeller} answered “${CHOICE_NAMES[entry.choice]}”; the buttons give your own answer beside it. `;
  say($("replay-about"), pending ? "Saving…" : selected.isUndone ? "This answer has been undone." : `${whose}Given at step ${number(entry.step)}. ${consequence(entry, state.status)}`);
});

$("changes").onclick = (event) => {
  const choice = event.target.closest("button:enabled")?.dataset.choice, pairId = state.selected?.entry.pair_id;
  if (choice) outbox.add("PUT", `api/labels/${encodeURIComponent(pairId)}`, pairId, { body: { choice, labeller: labeller() } });
};
$("older").onclick = () => {
  wanted += PAGE;
  refresh();
};
$("mine").onchange = () => {
  update({ mine: $("mine").checked });
  refresh();
};
