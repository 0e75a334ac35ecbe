// Whose answers this tab gives: its labeller's name, and the answers that it gave before it had one.

import { $, counted, say } from "./dom.js";
import * as outbox from "./outbox.js";
import { browserWide, onUpdate, state, thisTab, update } from "./state.js";
import { takesChanges } from "./status.js";

export const ANONYMOUS = "anonymous";
const PAIRS_PER_CLAIM = 200; // a request's size is limited
const field = $("labeller");
let typedHere = null;

export const labeller = () => state.name.replace(/\p{Cc}|\p{Cs}/gu, " ").trim() || ANONYMOUS;
const namesUsed = () => browserWide.get("rlhp.labellers") ?? [];

// In a browser that several people have used, a new tab cannot know who opened it.
export const onlyName = () => (namesUsed().length === 1 ? namesUsed()[0] : "");

export function setName(name) {
  if (field.value !== name) field.value = name;
  thisTab.set("rlhp.labeller", name);
  update({ name });
}

// A name that is retyped before any answer was given under it was a slip.
function remember() {
  const isSlip = (name) => name === typedHere && !state.answered.some((one) => one.labeller === name);
  const others = namesUsed().filter((name) => !isSlip(name));
  typedHere = others.includes(labeller()) ? null : labeller();
  browserWide.set("rlhp.labellers", [...others, typedHere].filter((name) => name && name !== ANONYMOUS));
}

// Put anonymous answers under this tab's name: those to some pairs, or all that the run has.
export function claim(pairIds) {
  const isClaimed = (pairId) => !pairIds || pairIds.includes(pairId), name = labeller();
  const send = (pairs) => outbox.add("POST", "api/claims", null, { body: { labeller: name, pairs } });
  if (!pairIds) send(undefined);
  for (let at = 0; at < pairIds?.length; at += PAIRS_PER_CLAIM) send(pairIds.slice(at, at + PAIRS_PER_CLAIM));
  update({
    unnamed: state.unnamed.filter((pairId) => !isClaimed(pairId)),
    answered: state.answered.map((one) => (one.labeller === ANONYMOUS && isClaimed(one.pair.pair_id) ? { ...one, labeller: name } : one)),
  });
}

onUpdate(() => {
  $("claim").hidden = labeller() === ANONYMOUS || !state.unnamed.length || !takesChanges();
  say($("claim-text"), `This tab gave ${counted(state.unnamed.length, "answer")} without a name.`);
  say($("claim-yes"), `Put ${state.unnamed.length === 1 ? "it" : "them"} under “${labeller()}”`);
});

$("claim-yes").onclick = () => claim(state.unnamed);
$("claim-no").onclick = () => update({ unnamed: [] });
field.oninput = () => setName(field.value);
field.onchange = remember;
field.addEventListener("keydown", (event) => {
  if (["Enter", "Escape"].includes(event.key) && !event.isComposing) field.blur();
});

// A link to a label may be opened by anyone who has the report, so History asks who that is.
export const start = () => setName(thisTab.get("rlhp.labeller") ?? (location.hash.startsWith("#history/") ? "" : onlyName()));
