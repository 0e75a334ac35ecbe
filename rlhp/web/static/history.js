// The history view: every label, newest first, to replay and to change.

import { get, oneAtATime } from "./api.js";
import { $, CHOICE_NAMES, element, number, say, whenChanged } from "./dom.js";
import { ANONYMOUS, claim, labeller, onlyName, setName } from "./names.js";
import * as outbox from "./outbox.js";
import { getClips, Stage } from "./stage.js";
import { notify, onUpdate, state, update } from "./state.js";
import { hasClosed, isDone, takesChanges } from "./status.js";

const PAGE = 50, DOUBLE_TAP_MS = 500;
const stage = new Stage("replay-");
let wanted = PAGE, tappedAt = -Infinity;

export const onKey = (key) => stage.onKey(key);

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
    const entry = answers?.find((one) => isSame(one, selected.entry) || one.position === selected.entry.position) ?? answers?.[0];
    if (selected) Object.assign(selected, { entry: entry ?? selected.entry, isUndone: !entry });
    update({ history: { entries: page.labels, more: page.more, unnamed: page.unnamed, loaded }, selected: state.selected ?? (page.labels[0] && { entry: page.labels[0] }) });
  }
  if (state.selected?.error || (state.selected && !state.selected.started)) loadClips(state.selected);
});

async function follow(pairId) {
  const answers = await answersTo(pairId), by = (name) => answers.find((one) => one.labeller === name);
  if (state.linked !== pairId) return;
  if (!state.name && answers.length === 1 && by(onlyName())) setName(onlyName());
  const entry = by(labeller()) ?? answers[0];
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

function consequence(entry, { phase, learns_reward: trains, teaches_more: more, goal }) {
  if (state.isRefused) return "This address no longer leads to your run, so nothing can be changed here.";
  if (hasClosed()) return "The run has closed, so nothing can be changed here.";
  if (isDone()) return "You have pressed Done, so nothing can be changed here.";
  if (entry.goal !== goal) return "It was given for another goal, so it is kept but no longer trained on.";
  if (phase === "browsing") return "No training is going on. Progress has the command that trains on your changes.";
  if (phase === "finished") return more ? "After a change, Progress offers to train on it." : "A change is saved, but this run has ended.";
  return trains ? "Change it, and training follows." : "A change is saved with the other labels.";
}

// What a press of a button would be: a change of the viewer's "own" answer, or an answer "beside"
// another's. It must wait while the viewer is "nameless", or the answer is "unclaimed" and may be theirs.
function standing({ entry, isUndone, isDisowned }) {
  if (entry.answers.some(([name]) => name === labeller())) return "own";
  if (labeller() === ANONYMOUS) return "nameless";
  if (entry.labeller !== ANONYMOUS || isUndone || isDisowned) return "beside";
  return state.unnamed.includes(entry.pair_id) ? "own" : "unclaimed";
}

function whose({ labeller: name, choice }, how) {
  const answered = `${name === ANONYMOUS ? "Someone without a name" : name} answered “${CHOICE_NAMES[choice]}”.`;
  if (how === "nameless") return `${answered} Say who you are, to change that or to add your own answer. `;
  if (how === "unclaimed") return `${answered} Was that you? `;
  if (how === "beside") return `${answered} The buttons add an answer by ${labeller()} beside it. `;
  return [labeller(), ANONYMOUS].includes(name) ? "" : `${answered} The buttons show your own answer. `;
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

  const { entry } = selected, pending = outbox.unsentHere().findLast((item) => item.pairId === entry.pair_id && item.method !== "POST");
  const how = standing(selected), isOpen = takesChanges() && Boolean(selected.clips);
  const stored = how === "own" && !selected.isUndone && (entry.answers.find(([name]) => name === labeller())?.[1] ?? entry.choice);
  const own = pending ? pending.body?.choice : stored;
  for (const button of $("changes").children) {
    button.ariaPressed = button.dataset.choice === own;
    button.disabled = !isOpen || ["nameless", "unclaimed"].includes(how);
  }
  for (const button of $("whose").children) button.hidden = !isOpen || button.dataset.when !== how || (how === "own" && !own);
  $("all-mine").hidden ||= history.unnamed < 2;
  say($("that-is-me"), `I am ${entry.labeller}`);
  say($("all-mine"), `All ${number(history.unnamed ?? 0)} without a name are mine`);
  say($("replay-empty"), selected.error ? `Cannot load these clips. ${selected.error}` : "Loading the clips…");
  say($("replay-about"), pending ? "Saving…" : selected.isUndone ? "This answer has been undone." : `${whose(entry, how)}Given at step ${number(entry.step)}. ${consequence(entry, state.status)}`);
});

// To correct an answer that this tab gave without a name is to claim it.
function change(method, request) {
  const pairId = state.selected.entry.pair_id;
  if (labeller() !== ANONYMOUS && state.unnamed.includes(pairId)) claim([pairId]);
  outbox.add(method, `api/labels/${encodeURIComponent(pairId)}`, pairId, request);
}

$("changes").onclick = (event) => {
  const choice = event.target.closest("button:enabled")?.dataset.choice;
  if (choice) change("PUT", { body: { choice, labeller: labeller() } });
};
// The first tap of two may put "Remove my answer" under the finger.
$("whose").addEventListener("click", (event) => {
  if (performance.now() - tappedAt < DOUBLE_TAP_MS) event.stopPropagation();
  else tappedAt = performance.now();
}, true);
$("remove").onclick = () => {
  const pairId = state.selected.entry.pair_id;
  change("DELETE", { query: { labeller: labeller() } });
  update({ answered: state.answered.filter(({ pair }) => pair.pair_id !== pairId), unnamed: state.unnamed.filter((one) => one !== pairId) });
};
$("that-is-me").onclick = () => setName(state.selected.entry.labeller);
$("one-mine").onclick = () => claim([state.selected.entry.pair_id]);
$("all-mine").onclick = () => claim();
$("not-mine").onclick = () => update({ selected: Object.assign(state.selected, { isDisowned: true }) });
$("older").onclick = () => {
  wanted += PAGE;
  refresh();
};
$("mine").onchange = () => {
  update({ mine: $("mine").checked });
  refresh();
};
