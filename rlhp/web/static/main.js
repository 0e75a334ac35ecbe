// Wire the page together: the views, the keyboard, the labeller's name, and the poll of the run's status.

import { get, post, sleep } from "./api.js";
import { $ } from "./dom.js";
import * as history from "./history.js";
import * as keyboard from "./keyboard.js";
import * as label from "./label.js";
import * as names from "./names.js";
import * as outbox from "./outbox.js";
import * as progress from "./progress.js";
import { blankRun, client, onUpdate, state, update } from "./state.js";
import { isDone } from "./status.js";

const POLL_MS = 500, PRESENCE_MS = 10000, IDLE_MS = 120000;
const views = { label, history, progress };
let touchedAt = performance.now(), presentAt = -Infinity;

function decoded(text) {
  try { return decodeURIComponent(text); } catch { return text; }
}

function chooseView() {
  const [named, pairId] = location.hash.slice(1).split("/").map(decoded);
  update({ linked: pairId, view: Object.hasOwn(views, named) ? named : state.status?.asks === false ? "progress" : "label" });
  if (state.online) views[state.view].refresh?.();
}
addEventListener("hashchange", chooseView);
document.addEventListener("visibilitychange", () => update());

onUpdate(() => {
  for (const link of document.querySelectorAll("nav a")) {
    const here = link.hash === `#${state.view}`;
    link.ariaCurrent = here ? "page" : null;
    $(`${link.hash.slice(1)}-view`).hidden = !here;
  }
});

keyboard.listen((key, isRepeat) => views[state.view].onKey(key, isRepeat));
for (const kind of ["keydown", "pointerdown", "pointermove"]) addEventListener(kind, () => (touchedAt = performance.now()));
addEventListener("pagehide", () => post("api/presence", { client, open: false }).catch(() => {}));

async function poll() {
  // A tab that nobody is using lets its pairs go, so that it cannot hold up the run.
  const watching = state.view === "label" && !document.hidden;
  const present = watching && !isDone() && performance.now() - touchedAt < IDLE_MS;
  const { acknowledged } = state;
  const status = await get("api/status", { client, ...(present && { labeller: names.labeller(), held: label.toRenew().join() }) });
  // A reply that an answer or an undo has overtaken is out of date.
  if (acknowledged !== state.acknowledged && status.run === state.run) Object.assign(status, { labels: state.status.labels, lost: [] });
  const isNew = !state.online || status.run !== state.run, ends = status.phase === "finished" && state.status?.phase !== "finished";
  update({ ...(status.run !== state.run && blankRun()), run: status.run, status, online: true, isRefused: false, hasPolled: true });
  if (isNew || performance.now() - presentAt > PRESENCE_MS) {
    presentAt = performance.now();
    post("api/presence", { client, open: true }).catch(() => (presentAt = -Infinity));
  }
  label.drop(status.lost ?? []);
  if (ends && status.lingers && state.view === "label" && !state.queue.length) location.hash = "#progress";
  chooseView();
  if (status.asks && !isDone() && (present || (watching && !state.queue.length))) label.refill();
}

names.start();
chooseView();
outbox.send(); // what a crashed tab left must be known before a pair is asked for
for (;;) {
  await poll().catch((error) => update({ online: false, isRefused: error.status < 500, hasPolled: true }));
  outbox.send();
  await sleep(POLL_MS);
}
