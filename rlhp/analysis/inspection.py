"""Look into a run's reward: how well it predicts labels that it never saw, and where it is wrong."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from rlhp.analysis import report
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.store.task_view import TaskView
from rlhp.reward.trainer import Margins
from rlhp.run import folder as folders
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.system.printing import counted
from rlhp.teaching.stored import Fitter, Rewards
from rlhp.web import address

MOST_LABELS, MOST_CLIPS, SHOWN = 20_000, 2000, 4
CONFIDENCE_EDGES = np.linspace(0.5, 1, 6)


def inspect(folder: Path, device: Any = "cpu", debug: bool = False) -> dict[str, Any]:
    """Write the report, and return its figures."""
    fitter = Fitter(folder, device, debug)
    rewards = fitter.rewards()
    meta, summary = rewards.shared.meta, folders.read_summary(folder) or {}
    with LabelStore(folder, read_only=True) as store:
        store.note_older_goal(meta.get("since", 0))
        labels = store.window(MOST_LABELS, given_only=True)
        others = (x for x in store.history(given_only=True) if x.goal != store.goal)
        ids = list(dict.fromkeys(labelled_clips(labels) + store.typical_clips(MOST_CLIPS)))
        if not ids:
            raise UsageError(f"{folder} holds no clips to look at.")
        predicted, true, margins, answers = _judged(fitter, rewards, store, ids, labels)
        ranked = [{"clip": ids[i], "reward": predicted[i]} for i in np.argsort(predicted)[::-1]]
        figures = {
            "env": store.spec.name,
            "labels": store.n_labels,
            "set_aside": len({x.pair_id for x in others if x.choice != "skip"}),
            "reward_is_behind": meta.get("revision", store.revision) != store.revision,
            "verdict": summary.get("verdict"),
            "advice": summary.get("advice", []),
            **_accuracy(labels, margins, answers),
            **_best_and_worst(ranked, store),
            "disputed": _disputed(labels, margins, answers),
            "true_reward_correlation": None,
            "report": str(folder / folders.REPORT),
        }
        points = np.array([true, predicted])[:, ~np.isnan(true)]
        if points.size and np.ptp(points, axis=1).all():
            figures["true_reward_correlation"] = float(np.corrcoef(points)[0, 1])
        page = report.page(figures, points, store, folder)
        write_atomically(folder / folders.REPORT, page.encode())
        address.leave_signpost(folder)
    return figures


def _judged(
    fitter: Fitter, rewards: Rewards, store: LabelStore, ids: list[int], labels: list[Label]
) -> tuple[list[float], list[float], Margins, AnswerModel]:
    """The clips' predicted and true rewards per step, and the labels' margins, each by the reward of
    its task."""

    def judge_of(*clip_ids: int) -> str | None:
        task, *others = {store.group_of(x)[0] for x in clip_ids}
        return task if task in rewards.own and not others else None

    of_clips = np.array([judge_of(x) for x in ids], object)
    of_labels = np.array([judge_of(x.left, x.right) for x in labels], object)
    (predicted, true), margins = np.zeros((2, len(ids))), np.zeros((2, len(labels)))
    for task in dict.fromkeys([*of_clips, *of_labels]):
        view = store if task is None else TaskView(store, task, rewards.labels[task])
        with fitter.trainer(view, rewards.shared if task is None else rewards.of(task)) as trainer:
            scale, places = trainer.version().scale, np.flatnonzero(of_clips == task)
            for at in counted(places, len(places), "Scoring clip"):
                clip = store.clip(ids[at])
                predicted[at] = scale(trainer.ensemble.clip_rewards([clip])).mean()
                true[at] = np.nan if clip.rewards is None else clip.rewards.mean()
            places = np.flatnonzero(of_labels == task)
            margins[:, places] = trainer.margins([labels[at] for at in places])
    return predicted.tolist(), true.tolist(), Margins(*margins), trainer.answers


def _best_and_worst(ranked: list[dict[str, Any]], store: LabelStore) -> dict[str, Any]:
    """`ranked` has the best first. No two that are shown repeat one another."""
    shown: list[Clip] = []
    ends: dict[str, list[dict[str, Any]]] = {"best_clips": [], "worst_clips": []}
    half = (len(ranked) + 1) // 2
    for chosen, rows in zip(ends.values(), (ranked[:half], ranked[half:][::-1])):
        for row in rows:
            clip = store.clip(row["clip"])
            if not any(_repeats(clip, other) for other in shown):
                shown.append(clip)
                chosen.append(row)
            if len(chosen) == SHOWN:
                break
    return ends


def _repeats(clip: Clip, other: Clip) -> bool:
    """Whether they share steps of one recorded episode, or show the very same."""
    if clip.episode is not None and clip.episode == other.episode:
        return clip.start < other.start + len(other) and other.start < clip.start + len(clip)
    return all(np.array_equal(array, other.frames[part]) for part, array in clip.frames.items())


def _accuracy(labels: list[Label], judged: Margins, answers: AnswerModel) -> dict[str, Any]:
    sides = np.array([label.side for label in labels])
    counted = (sides != 0) & ~np.isnan(judged.unseen)
    sides, margins = sides[counted], judged.unseen[counted]
    figures = dict.fromkeys(("held_out_accuracy", "held_out_interval", "commoner_side"))
    right, confidence = sides * margins > 0, answers.chance_of_left(special.expit(np.abs(margins)))
    if len(right):
        interval = stats.binomtest(int(right.sum()), len(right)).proportion_ci(0.95, "wilson")
        figures.update(
            held_out_accuracy=float(right.mean()),
            held_out_interval=[float(interval.low), float(interval.high)],
            commoner_side=float(0.5 + abs(sides.mean()) / 2),
        )
    bins = np.digitize(confidence, CONFIDENCE_EDGES[1:-1])
    calibration = [
        {
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(right[inside].mean()),
            "labels": int(inside.sum()),
        }
        for inside in (bins == number for number in np.unique(bins))
    ]
    return {**figures, "held_out_labels": len(right), "calibration": calibration}


def _disputed(labels: list[Label], judged: Margins, answers: AnswerModel) -> list[dict[str, Any]]:
    """Members that trained on a label may have learned it by heart, so the others are asked first."""
    margins = np.where(np.isnan(judged.unseen), judged.seen, judged.unseen)
    margins, rows = margins * [label.side for label in labels], []
    for index in np.argsort(margins)[: min(2 * SHOWN, (margins < 0).sum())]:
        label, chance = labels[index], float(answers.chance_of_left(special.expit(margins[index])))
        row = {name: getattr(label, name) for name in ("pair_id", "choice", "labeller")}
        rows.append({**row, "left_clip": label.left, "right_clip": label.right, "chance": chance})
    return rows
