// Keeps every answer in the browser until the run that it belongs to has acknowledged it.

import { oneAtATime, request } from "./api.js";
import { browserWide, client, notify, randomId, state, update } from "./state.js";

const PREFIX = "rlhp.outbox.", ABANDONED_MS = 90000, ANOTHER_RUN = 421;
let count = 0;

// Each has its own key, so that tabs cannot overwrite each other's.
const stored = () => browserWide.keys().filter((key) => key.startsWith(PREFIX)).sort().map(browserWide.get).filter(Boolean);
const keep = (item, touched = Date.now()) => browserWide.set(item.key, { ...item, touched });
const newKey = () => `${PREFIX}${Date.now()}.${String(count++).padStart(6, "0")}.${randomId()}`;

export const unsentHere = () => state.unsent.filter((item) => item.run === state.run);

export function add(method, path, pairId, { query, body, run = state.run }) {
  keep({ key: newKey(), owner: client, run, method, path, pairId, query, body });
  send();
}

// A tab sends its own answers, and takes over those of a tab that has gone.
function claim() {
  const mine = stored().filter((item) => item.owner === client || item.touched < Date.now() - ABANDONED_MS);
  mine.forEach((item) => keep({ ...item, owner: client }));
  update({ unsent: mine });
}

// In order and one at a time, so that an undo cannot overtake its label.
const drain = oneAtATime(async () => {
  for (let item; (item = unsentHere()[0]); claim()) {
    const response = await request(item.method, item.path, { ...item.query, run: item.run }, item.body);
    if (response.status >= 500 || [403, ANOTHER_RUN].includes(response.status)) return;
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
  // The first release kept one list, which named no run.
  const old = state.run && browserWide.get("rlhp.outbox");
  for (const { method, path, pairId, body } of old ?? []) keep({ key: newKey(), owner: client, run: state.run, method, path: path.split("?")[0], pairId, body });
  if (old) browserWide.remove("rlhp.outbox");
  claim();
  if (state.status) drain();
}

addEventListener("pagehide", () => state.unsent.filter((item) => browserWide.get(item.key)).forEach((item) => keep(item, 0)));
