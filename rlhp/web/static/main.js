// Wire the page together: the views, the keyboard, the labeller's name, and the poll of the run's status.

import { get, post, sleep } from "./api.js";
import { $ } from "./dom.js";
import * as history from "./history.js";
import * as label from "./label.js";
import * as outbox from "./outbox.js";
import * as progress from "./progress.js";
import { blankRun, client, labeller, onUpdate, state, update } from "./state.js";

const POLL_MS = 500, PRESENCE_MS = 10000, IDLE_MS = 120000;
const views = { label, history, progress };
let touchedAt = performance.now(), presentAt = -Infinity;

function chooseView() {
  const named = location.hash.slice(1);
  update({ view: Object.hasOwn(views, named) ? named : state.status?.asks === false ? "progress" : "label" });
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

$("labeller").value = state.name;
$("labeller").oninput = () => update({ name: $("labeller").value });
$("labeller").addEventListener("keydown", (event) => {
  if (["Enter", "Escape"].includes(event.key) && !event.isComposing) event.target.blur();
});

// Whether the control that has the focus uses this key itself.
function isForControl(target, key) {
  if (target.matches("input[type=range]")) return /^(arrow|page|home|end)/.test(key);
  return target.matches("input, select") || (key === " " && target.matches("button:focus-visible"));
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), isUndo = key === "z" && !event.shiftKey;
  if (key === "enter" && event.repeat) event.preventDefault(); // or it would press a button again and again
  if (isForControl(event.target, key) || event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
  if (views[state.view].onKey(key, event.repeat)) event.preventDefault();
});
// A button that kept the focus after a click would take the space bar and Enter.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
for (const kind of ["keydown", "pointerdown", "pointermove"]) addEventListener(kind, () => (touchedAt = performance.now()));
addEventListener("pagehide", () => post("api/presence", { client, open: false }).catch(() => {}));

async function poll() {
  // A tab that nobody is using lets its pairs go, so that it cannot hold up the run.
  const watching = state.view === "label" && !document.hidden;
  const present = watching && performance.now() - touchedAt < IDLE_MS;
  const status = await get("api/status", { client, ...(present && { labeller: labeller(), held: label.toRenew().join() }) });
  const isNew = !state.online || status.run !== state.run, ends = status.phase === "finished" && state.status?.phase !== "finished";
  update({ ...(status.run !== state.run && blankRun()), run: status.run, status, online: true, hasPolled: true });
  if (isNew || performance.now() - presentAt > PRESENCE_MS) {
    presentAt = performance.now();
    post("api/presence", { client, open: true }).catch(() => (presentAt = -Infinity));
  }
  label.drop(status.lost ?? []);
  if (ends && status.lingers && state.view === "label" && !state.queue.length) location.hash = "#progress";
  chooseView();
  if (status.asks && (present || (watching && !state.queue.length))) label.refill();
}

chooseView();
for (;;) {
  await poll().catch(() => update({ online: false, hasPolled: true }));
  outbox.send();
  await sleep(POLL_MS);
}
