// Say what is going on: in the status line and, when there is no pair to show, in its place.

import { $, counted, element, number, say, whenChanged } from "./dom.js";
import { netChanges, unsentHere } from "./outbox.js";
import { onUpdate, state } from "./state.js";

const UNSCHEDULED = ["browsing", "live"]; // phases in which people label as much as they like

const OVER = ["finished", "interrupted", "failed"];

// A run that stops answering after Done has ended, even if this page missed its last word.
const hasFinished = () => state.status?.phase === "finished" || (!state.online && Boolean(state.status?.is_done));
export const hasClosed = () => hasFinished() && !(state.online && state.status.lingers);

export const isDone = () => hasClosed() || Boolean(state.status?.is_done);

export const takesChanges = () => Boolean(state.status) && !state.isRefused && !isDone();

export const stillOpen = ({ busy_visitors: others }) => (others ? `The run stays up for ${counted(others, "other open page")}, until Done is pressed there too.` : "");

const inAbout = (seconds) => `in about ${seconds < 90 ? `${Math.max(5, 5 * Math.round(seconds / 5))} s` : `${Math.round(seconds / 60)} min`}`;

function nextSitting({ sitting, next_sitting: seconds }) {
  return sitting ? `next sitting: ${counted(sitting, "label")}${seconds === null ? "" : ` ${inAbout(seconds)}`}` : "";
}

// Such as "2 answers and 1 undo", or nothing.
function unsaved() {
  const changes = netChanges(unsentHere());
  return [...new Set(changes)].sort().map((kind) => counted(changes.filter((one) => one === kind).length, kind)).join(" and ");
}

function whatIsSaved() {
  if (!unsaved()) return "Every label is saved.";
  const when = state.isRefused ? "only if your run is served on this port again" : "when the run is back";
  return `${unsaved()} ${netChanges(unsentHere()).length === 1 ? "is" : "are"} only in this browser, and will be sent ${when}.`;
}

function reasonForNoPair(status, phase) {
  if (phase === "refused") return ["This address no longer leads to your run", `Another run or program has taken the port, or the token has changed. Open the address that your run’s terminal shows. ${whatIsSaved()}`];
  if (state.queue.length) return ["Loading the clips…", ""];
  if (state.online && status.is_done) return ["You are done", `${whatIsSaved()} ${stillOpen(status)}`];
  switch (phase) {
    case "connecting": return ["Connecting…", ""];
    case "gone": return ["The run is not answering", `${whatIsSaved()} This page reconnects by itself.`];
    case "finished": return ["The run has finished", `${whatIsSaved()} ${hasClosed() ? "You can close this page." : "Progress shows the result, and what you can do next."}`];
    case "interrupted": case "stopping": return ["The run was stopped", `${whatIsSaved()} This page reconnects when the run is resumed.`];
    case "failed": return ["The run failed", `${whatIsSaved()} The terminal shows the cause.`];
  }
  const { labels, budget, labels_due: due, held_by_others: others } = status;
  if (!status.asks) return ["This run asks for no labels", "You can watch it under Progress."];
  if (phase === "gathering") return ["Recording clips", `${number(Math.min(status.clips, status.clips_due))} of ${number(status.clips_due)}. A pair appears as soon as there are a few.`];
  if (phase === "starting" || phase === "imitating") return [status.activity, "The first pair appears in a moment."];
  if (others && (labels < due || UNSCHEDULED.includes(phase))) return ["Waiting for a pair", "Other labellers or tabs hold the pairs that are due. Abandoned ones come back soon."];
  if (phase === "live" && budget && labels >= budget) return ["That was the last label", "Your training loop goes on with the reward that they taught."];
  if (phase === "live") return ["Waiting for clips", "Pairs appear as your training loop adds episodes."];
  if (phase === "browsing") return status.out_of_clips ? ["No pair is left", "Every pair of the stored clips has been asked."] : ["Fetching a pair", ""];
  if (labels >= budget) return ["That was the last label", status.total_steps ? "Training goes on without you. You can watch it under Progress." : ""];
  if (labels < due) return [unsentHere().length ? "Saving your answers" : "Fetching a pair", ""];
  if (phase === "choosing") return [status.activity, "A few last pairs may follow."];
  if (phase === "pretraining") return ["The reward is learning from your labels", "More pairs follow when the agent has practised."];
  const next = nextSitting(status);
  return ["The agent is practising what you taught", next ? `The ${next}. You can watch it under Progress.` : "The next pair appears here when it is due."];
}

function activity(status, phase) {
  if (phase === "connecting") return "Connecting…";
  if (phase === "refused") return "Refused: this address is out of date";
  if (phase === "gone") return "Server gone. Reconnecting…";
  if (phase === "pretraining") return `${status.activity}: batch ${number(status.batches)} of ${number(status.batches_due)}`;
  const stopped = phase === "interrupted" && unsaved();
  const text = stopped ? "Interrupted" : phase === "labelling" && status.step ? "The policy is waiting for labels" : status.activity;
  if (status.step && !status.total_steps) return [text, counted(status.step, "step"), counted(status.episodes, "episode"), counted(status.fits, "refit")].join(" · ");
  return status.step ? `${text} · step ${number(Math.min(status.step, status.total_steps))} of ${number(status.total_steps)}` : text;
}

function counts(status, phase) {
  const { labels, budget, labels_due: due, sitting } = status, left = due - labels;
  // Between sittings, `sitting` is the size of the next, which an undone label is no part of.
  const isSitting = ["labelling", "gathering"].includes(phase) && sitting >= left;
  const parts = [budget >= labels && budget ? `${number(labels)} of ${number(budget)} labels` : counted(labels, "label")];
  if (status.asks && !UNSCHEDULED.includes(phase) && !OVER.includes(phase)) parts.push(left > 0 ? (isSitting ? `${number(left)} left of this sitting’s ${number(sitting)}` : `${number(left)} due now`) : nextSitting(status));
  if (status.asks && labels < status.likely_labels && status.likely_labels < budget && !OVER.includes(phase)) parts.push(`about ${number(status.likely_labels - labels)} more in all`);
  return status.has_labels ? parts : [];
}

// Advice that the viewer has folded away opens again when it changes.
const drawAdvice = whenChanged((json) => {
  const advice = JSON.parse(json);
  Object.assign($("advice"), { hidden: !advice.length, open: true });
  $("advice").querySelector("ul").replaceChildren(...advice.map((sentence) => element("li", {}, sentence)));
});

onUpdate(() => {
  const { status, online } = state;
  const phase = hasFinished() ? "finished" : state.isRefused ? "refused" : online || OVER.includes(status?.phase) ? status.phase : state.hasPolled ? "gone" : "connecting";
  const strays = state.run ? netChanges(state.unsent.filter((item) => item.run !== state.run)).length : 0;
  document.body.dataset.phase = phase;
  say($("activity"), [activity(status, phase), !online && unsaved() && `${unsaved()} not yet saved`].filter(Boolean).join(" · "));
  reasonForNoPair(status, phase).forEach((text, index) => say($(["empty-title", "empty-text"][index]), text));
  say($("strays"), strays ? `This browser holds ${counted(strays, "unsent answer")} for an earlier run. Serve that run at this address again, with “resume” or “label”, to save ${strays === 1 ? "it" : "them"}.` : "");
  say($("notice"), state.notice);
  if (!status) return;

  const share = (count) => `${status.budget ? Math.min(100, (100 * count) / status.budget) : 0}%`;
  say($("counts"), counts(status, phase).filter(Boolean).join(" · "));
  $("meter-done").style.width = share(status.labels);
  $("meter-due").style.width = share(status.labels_due);
  say($("verdict"), status.verdict ? `Verdict: ${status.verdict}` : "Advice");
  $("advice").dataset.verdict = status.verdict ?? "";
  drawAdvice(JSON.stringify(status.advice));
  say($("env"), status.env);
  say($("instructions"), status.instructions);
  document.title = `${status.asks && status.labels < status.labels_due && !OVER.includes(phase) ? "● " : ""}rlhp · ${status.env}`;
});
