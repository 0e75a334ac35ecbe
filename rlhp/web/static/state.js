// All that the page knows. Every change goes through `update`, which redraws the views from it.

// JSON in localStorage or sessionStorage; where the browser forbids those, in memory.
function storage(name) {
  const spare = new Map();
  const either = (real, instead) => {
    try { return real(window[name]); } catch { return instead(); }
  };
  return {
    get: (key) => spare.get(key) ?? either((s) => JSON.parse(s.getItem(key)), () => null),
    set: (key, value) => either((s) => s.setItem(key, JSON.stringify(value)), () => spare.set(key, value)),
    remove: (key) => spare.delete(key) || either((s) => s.removeItem(key), () => {}),
    keys: () => [...spare.keys(), ...either(Object.keys, () => [])],
  };
}
export const browserWide = storage("localStorage");
export const thisTab = storage("sessionStorage");

export const randomId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
// Leases belong to a tab. The id is stored only while the tab reloads, so a duplicate gets its own.
const reloaded = thisTab.get("rlhp.client");
export const client = reloaded ?? randomId();
thisTab.remove("rlhp.client");
addEventListener("pagehide", () => thisTab.set("rlhp.client", client));

// What belongs to one run, and is forgotten when another takes the address.
export const blankRun = () => ({
  queue: [], // {pair, clips, undone}; the first is on screen, once it has its clips
  answered: [], // {pair, labeller}, for Undo
  unnamed: [], // the ids of the pairs that this tab answered without a name
  last: "",
  history: { entries: [], more: false, loaded: null },
  selected: null, // {entry, clips, error, isUndone, isDisowned}
  curves: { cards: [], sittings: [] },
  report: null, // see words.js
  people: [],
  films: { first: null, latest: null, loaded: null },
});

export const state = {
  ...blankRun(),
  status: null, // the latest that the run gave
  online: false,
  isRefused: false,
  acknowledged: 0, // how many requests have left the outbox
  view: null,
  linked: undefined, // the pair that the address names
  features: null, // see traces.js
  mine: false,
  unsent: [], // see outbox.js
  notice: "",
  name: "", // see names.js
  ...(reloaded && thisTab.get("rlhp.undo")),
};

const renderers = [];
export const onUpdate = (render) => renderers.push(render);

export function update(changes = {}) {
  Object.assign(state, changes);
  if ("answered" in changes || "unnamed" in changes) thisTab.set("rlhp.undo", { run: state.run, answered: state.answered, unnamed: state.unnamed });
  for (const render of renderers) render();
}

let noticeTimer;
export function notify(notice) {
  update({ notice });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => update({ notice: "" }), 5000);
}
