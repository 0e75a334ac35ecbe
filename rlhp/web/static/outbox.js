// Keeps every answer in the browser until the run that it belongs to has acknowledged it.
//
// All tabs share the outbox and any of them sends it, so a tab that crashes holds nothing back. The
// run carries out each request only once, however many tabs send it.

import { oneAtATime, request } from "./api.js";
import { browserWide, notify, randomId, state, update } from "./state.js";

const PREFIX = "rlhp.outbox.";
let count = 0;

// Each has its own key, so that tabs cannot overwrite each other's.
const newKey = () => `${PREFIX}${Date.now()}.${String(count++).padStart(6, "0")}.${randomId()}`;
const read = () => update({ unsent: browserWide.keys().filter((key) => key.startsWith(PREFIX)).sort().map(browserWide.get).filter(Boolean) });

export const unsentHere = () => state.unsent.filter((item) => item.run === state.run);

// What some requests come to. An answer that is undone before it was sent comes to nothing.
export function netChanges(items) {
  const changes = new Map(), isNew = new Map();
  for (const { key, method, pairId, body, query } of items) {
    const about = pairId ? JSON.stringify([pairId, (body ?? query)?.labeller]) : key;
    if (!isNew.has(about)) isNew.set(about, method === "POST");
    if (method === "DELETE" && isNew.get(about)) changes.delete(about);
    else changes.set(about, method === "DELETE" ? "undo" : pairId ? "answer" : "claim");
  }
  return [...changes.values()];
}

export function add(method, path, pairId, { query, body }) {
  const key = newKey();
  browserWide.set(key, { key, run: state.run, method, path, pairId, query, body });
  send();
}

// In order and one at a time, so that an undo cannot overtake its label.
const drain = oneAtATime(async () => {
  for (let item; (item = unsentHere()[0]); read()) {
    const response = await request(item.method, item.path, { ...item.query, run: item.run, once: item.key }, item.body);
    if (response.status >= 500 || response.headers.get("Rlhp-Run") !== item.run) return;
    const reply = await response.json();
    browserWide.remove(item.key);
    if (response.ok) update({ status: { ...state.status, ...reply }, acknowledged: state.acknowledged + 1 });
    else {
      update({ answered: state.answered.filter(({ pair }) => pair.pair_id !== item.pairId), last: "" });
      notify(`That was not saved. ${reply.error}`);
    }
  }
});

export function send() {
  read();
  if (state.status && !state.isRefused) drain();
}
