// Say what is going on: in the status line and, when there is no pair to show, in its place.

import { $, counted, element, number, say, whenChanged } from "./dom.js";
import { unsentHere } from "./outbox.js";
import { onUpdate, state } from "./state.js";

const UNSCHEDULED = ["browsing", "live"]; // phases in which people label as much as they like

const OVER = ["finished", "interrupted", "failed"];

// A run that stops answering after Done has ended, even if this page missed its last word.
const hasFinished = () => state.status?.phase === "finished" || (!state.online && Boolean(state.status?.is_done));
export const hasClosed = () => hasFinished() && !(state.online && state.status.lingers);

export const isDone = () => hasClosed() || Boolean(state.status?.is_done);

export const stillOpen = ({ busy_visitors: others }) => (others ? `The run stays up for ${counted(others, "other open page")}, until Done is pressed there too.` : "");

const inAbout = (seconds) => `in about ${seconds < 90 ? `${Math.max(5, 5 * Math.round(seconds / 5))} s` : `${Math.round(seconds / 60)} min`}`;

function nextSitting({ sitting, next_sitting: seconds }) {
  return sitting ? `next sitting: ${counted(sitting, "label")}${seconds === null ? "" : ` ${inAbout(seconds)}`}` : "";
}

function whatIsSaved() {
  const unsent = unsentHere().length;
  if (!unsent) return "Every label is saved.";
  return `${counted(unsent, "answer")} ${unsent === 1 ? "is" : "are"} only in this browser, and will be sent when the run is back.`;
}

function reasonForNoPair(status, phase) {
  if (state.queue.length) return ["Loading the clips…", ""];
  if (state.online && status.is_done) return ["You are done", `${whatIsSaved()} ${stillOpen(status)}`];
  switch (phase) {
    case "refused": return ["This address no longer leads to your run", `${whatIsSaved()} Another run has taken the port, or the token has changed. Open the address that the terminal shows.`];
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
  if (phase === "live") return ["Waiting for clips", "Pairs appear as your training loop adds episodes."];
  if (phase === "browsing") return status.out_of_clips ? ["No pair is left", "Every pair of the stored clips has been asked."] : ["Fetching a pair", ""];
  if (labels >= budget) return ["That was the last label", status.total_steps ? "Training goes on without you. You can watch it under Progress." : ""];
  if (labels < due) return [unsentHere().length ? "Saving your answers" : "Fetching a pair", ""];
  if (phase === "pretraining") return ["The reward is learning from your labels", "More pairs follow when the agent has practised."];
  const next = nextSitting(status);
  return ["The agent is practising what you taught", next ? `The ${next}. You can watch it under Progress.` : "The next pair appears here when it is due."];
}

function activity(status, phase) {
  if (phase === "connecting") return "Connecting…";
  if (phase === "refused") return "Refused: this address is out of date";
  if (phase === "gone") return "Server gone. Reconnecting…";
  if (phase === "pretraining") return `${status.activity}: batch ${number(status.batches)} of ${number(status.batches_due)}`;
  const stopped = phase === "interrupted" && unsentHere().length;
  const text = stopped ? "Interrupted" : phase === "labelling" && status.step ? "The policy is waiting for labels" : status.activity;
  return status.step ? `${text} · step ${number(Math.min(status.step, status.total_steps))} of ${number(status.total_steps)}` : text;
}

function counts(status, phase) {
  const { labels, budget, labels_due: due, sitting } = status, left = due - labels;
  // Between sittings, `sitting` is the size of the next, which an undone label is no part of.
  const isSitting = ["labelling", "gathering"].includes(phase) && sitting >= left;
  const parts = [budget >= labels && budget ? `${number(labels)} of ${number(budget)} labels` : counted(labels, "label")];
  if (status.asks && !UNSCHEDULED.includes(phase) && !OVER.includes(phase)) parts.push(left > 0 ? (isSitting ? `${number(left)} left of this sitting’s ${number(sitting)}` : `${number(left)} due now`) : nextSitting(status));
  return status.has_labels ? parts : [];
}

const drawAdvice = whenChanged((json) => $("advice").replaceChildren(...JSON.parse(json).map((sentence) => element("li", {}, sentence))));

onUpdate(() => {
  const { status, online } = state;
  const phase = hasFinished() ? "finished" : online || OVER.includes(status?.phase) ? status.phase : state.isRefused ? "refused" : state.hasPolled ? "gone" : "connecting";
  const unsent = online ? 0 : unsentHere().length, strays = state.run ? state.unsent.length - unsentHere().length : 0;
  document.body.dataset.phase = phase;
  say($("activity"), [activity(status, phase), unsent && `${counted(unsent, "answer")} not yet saved`].filter(Boolean).join(" · "));
  reasonForNoPair(status, phase).forEach((text, index) => say($(["empty-title", "empty-text"][index]), text));
  say($("strays"), strays ? `This browser holds ${counted(strays, "unsent answer")} for an earlier run. Serve that run at this address again, with “resume” or “label”, to save ${strays === 1 ? "it" : "them"}.` : "");
  say($("notice"), state.notice);
  if (!status) return;

  const share = (count) => `${status.budget ? Math.min(100, (100 * count) / status.budget) : 0}%`;
  say($("counts"), counts(status, phase).filter(Boolean).join(" · "));
  $("meter-done").style.width = share(status.labels);
  $("meter-due").style.width = share(status.labels_due);
  drawAdvice(JSON.stringify(status.advice));
  say($("env"), status.env);
  say($("instructions"), status.instructions);
  document.title = `${status.asks && status.labels < status.labels_due && !OVER.includes(phase) ? "● " : ""}rlhp · ${status.env}`;
});
