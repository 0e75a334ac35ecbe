// The reward in words, from the report. The run makes that when the Progress view asks for it.

import { get, oneAtATime } from "./api.js";
import { $, element, percent, say, whenChanged } from "./dom.js";
import { onUpdate, state, update } from "./state.js";

const BUSY = ["starting", "gathering", "pretraining", "stopping"]; // phases in which the reward is about to change

// A run that fits no reward itself has one fitted for the report.
const isReady = ({ labels, batches, learns_reward: learns, phase }) => labels > 0 && (batches > 0 || !learns) && !BUSY.includes(phase);

// A report on images takes long enough to hold training up, so it is made only when it is opened.
const isWanted = (status) => status.report === "stale" && isReady(status) && !status.sees_images;

// Words that the run has moved on from are never shown.
export const current = () => (state.status?.report === "current" && state.report?.state === "current" && state.report.number === state.status.report_number ? state.report : null);

export const refresh = oneAtATime(async () => {
  const { status, report } = state, makes = isWanted(status) && !document.hidden;
  const isKnown = status.report === report?.state && status.report !== "making" && status.report_number === report.number;
  if (status.report && (makes || !isKnown)) update({ report: await get("api/words", makes ? { make: "" } : {}) });
});

// What stands between backticks is a name.
const marked = (text) => text.split("`").map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));

function drawPart({ text, share, sureness, agreement, plot }) {
  const bar = element("i");
  bar.style.width = percent(share);
  const about = element("small", {}, `Share: ${percent(share)} · ${sureness}: ${percent(agreement)} of the rewards that fit your labels have it`);
  const said = element("div", {}, element("p", {}, ...marked(text)), element("div", { className: "meter" }, bar), about);
  return element("div", { className: `part ${sureness}` }, said, plot ? element("img", { src: plot, alt: "A plot of this part" }) : "");
}

const draw = whenChanged((report) => {
  $("words").replaceChildren(...(report?.words ?? []).flatMap(({ task, note, parts, looks }) => [
    task ? element("h3", {}, `Task: ${task}`) : "",
    element("p", {}, note),
    ...parts.map(drawPart),
    looks ? element("img", { src: looks, alt: "Frames, tinted where the reward looks" }) : "",
  ]));
});

function reasonForNone(status, report) {
  if (status.report === "failed") return `There is no report. ${report?.news ?? ""}`;
  if (status.report !== "stale" || isWanted(status)) return `Working out what the reward likes… ${status.report === "making" ? report?.news ?? "" : ""}`;
  if (!isReady(status)) return "This follows once the reward has been fitted to some labels.";
  return "Open the report to see where in the frame the reward looks.";
}

onUpdate(() => {
  const { status, report, online } = state;
  $("words-card").hidden = !(status?.report && (online || current()));
  $("get-report").hidden = !online;
  draw(current());
  if (!status) return;
  say($("words-state"), current() ? "" : reasonForNone(status, report));
  $("words-state").classList.toggle("busy", status.report === "making" || isWanted(status));
});
