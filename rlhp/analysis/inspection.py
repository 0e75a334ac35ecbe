"""Look into a run's reward: what it likes, how well it predicts labels that it never saw, and where it
is wrong."""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from rlhp.analysis import ranking, report
from rlhp.analysis.explaining import Explanation, explain
from rlhp.analysis.ranking import SHOWN, Scored
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.store import database
from rlhp.feedback.store.label_store import LabelStore
from rlhp.feedback.store.task_view import TaskView
from rlhp.reward.trainer import Margins, RewardTrainer, score
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.run.checkpoints import REWARD
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.system.printing import counted
from rlhp.teaching.answer_problems import Tally
from rlhp.teaching.stored import Fitter, Rewards
from rlhp.web import address

MOST_LABELS, MOST_CLIPS = 20_000, 2000
CONFIDENCE_EDGES = np.linspace(0.5, 1, 6)
OLD_GOAL = "The goal has changed, and the reward has not yet been fitted to the new one."


class _Judged(NamedTuple):
    """Each clip and each label is judged by the reward of its task."""

    scored: list[Scored]
    margins: Margins
    answers: AnswerModel
    explanations: list[Explanation]


class _Snapshot(LabelStore):
    """While a run's page is up, its labels change and its old clips go. So this reads a copy."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, read_only=True)
        is_current = self._rows("PRAGMA user_version") == [(database.FORMAT,)]
        if is_current and (folder / address.URL_FILE).exists():
            copy = sqlite3.connect("", isolation_level=None)  # a temporary file
            self._closing.callback(copy.close)
            self._db.backup(copy)
            self._db = copy
            self._read_counts()


def inspect(folder: Path, device: Any = "cpu", debug: bool = False) -> dict[str, Any]:
    """Write the report, and return its figures."""
    return write_report(folder, device, debug)[0]


def write_report(
    folder: Path, device: Any = "cpu", debug: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its figures, and the part of it that the page shows."""
    fitter = Fitter(folder, device, debug)
    config = folders.read_metadata(folder).config
    if config.trains_policy and config.has_labels and not checkpoints.has_some(folder, REWARD):
        raise UsageError(f"The reward of {folder} has not been fitted yet. Give its first labels.")
    rewards = fitter.rewards()
    meta, summary = rewards.shared.meta, folders.read_summary(folder) or {}
    with _Snapshot(folder) as store:
        store.note_older_goal(meta.get("since", 0))
        labels = store.window(MOST_LABELS, given_only=True)
        others = (x for x in store.history(given_only=True) if x.goal != store.goal)
        ids = list(dict.fromkeys(labelled_clips(labels) + store.typical_clips(MOST_CLIPS)))
        if not ids:
            raise UsageError(f"{folder} holds no clips to look at.")
        scored, margins, answers, explanations = _judged(fitter, rewards, store, ids, labels)
        usual = ranking.usual_length(scored, store.clip_steps)
        scored = ranking.comparable(scored, usual)
        best, worst = (
            [{"clip": x.clip, "reward": x.per_step(usual), "steps": x.steps} for x in some]
            for some in ranking.best_and_worst(scored, usual, store.clip)
        )
        points = np.array([(x.true, x.total / x.steps) for x in scored]).T
        points = points[:, ~np.isnan(points[0])]
        is_related = points.size and np.ptp(points, axis=1).all()
        entries = [entry for one in explanations for entry in one.entries()]
        is_behind = meta.get("revision", store.revision) != store.revision
        figures = {
            "env": store.spec.name,
            "labels": store.n_labels,
            "set_aside": len({x.pair_id for x in others if x.choice != "skip"}),
            "reward_is_behind": is_behind,
            "verdict": summary.get("verdict"),
            "verdict_is_behind": bool(summary.get("verdict"))
            and (is_behind or _has_newer_labels(store, summary, folder)),
            "advice": summary.get("advice", []),
            "explanation": sorted(entries, key=lambda entry: -entry["share"]),
            "explanation_note": " ".join(
                f"{x.task}: {x.note}" if x.task else x.note for x in explanations
            ),
            **_accuracy(labels, margins, answers),
            "best_clips": best,
            "worst_clips": worst,
            "disputed": _disputed(labels, margins, answers),
            "true_reward_correlation": float(np.corrcoef(points)[0, 1]) if is_related else None,
            "report": str(folder / folders.REPORT),
        }
        digest = report.digest(explanations, ranking.course(scored, usual))
        page = report.page(figures, digest, points, store, folder)
        write_atomically(folder / folders.REPORT, page.encode())
        address.leave_signpost(folder)
    return figures, digest


def _has_newer_labels(store: LabelStore, summary: dict[str, Any], folder: Path) -> bool:
    """Whether any were given, changed or removed after the summary was written."""
    written = (folder / folders.SUMMARY).stat().st_mtime
    is_later = any((x.changed or x.time) > written for x in store.history())
    return is_later or summary.get("labels", store.n_labels) != store.n_labels


def _judged(
    fitter: Fitter, rewards: Rewards, store: LabelStore, ids: list[int], labels: list[Label]
) -> _Judged:
    def judge_of(*clip_ids: int) -> str | None:
        task, *others = {store.group_of(x)[0] for x in clip_ids}
        return task if task in rewards.own and not others else None

    of_clips = np.array([judge_of(x) for x in ids], object)
    of_labels = np.array([judge_of(x.left, x.right) for x in labels], object)
    scored: list[Scored] = []
    margins, explanations = np.zeros((2, len(labels))), []
    for task in dict.fromkeys([*of_clips, *of_labels]):
        view = store if task is None else TaskView(store, task, rewards.labels[task])
        with fitter.trainer(view, rewards.shared if task is None else rewards.of(task)) as trainer:
            own = [ids[at] for at in np.flatnonzero(of_clips == task)]
            found = _scored(trainer, own)
            scored += found
            places = np.flatnonzero(of_labels == task)
            judged = [labels[at] for at in places]
            margins[:, places] = trainer.margins(judged)
            if trainer.goal != store.goal:
                explanations.append(Explanation(OLD_GOAL))
            elif own:
                usual = ranking.usual_length(found, store.clip_steps)
                tally = Tally(*score(judged, margins[0, places]))
                explanations.append(explain(trainer, own, usual, tally)._replace(task=task))
    return _Judged(scored, Margins(*margins), trainer.answers, explanations)


def _scored(trainer: RewardTrainer, ids: list[int]) -> list[Scored]:
    scale, scored = trainer.version().scale, []
    for clip_id in counted(ids, len(ids), "Scoring clip"):
        clip = trainer.store.clip(clip_id)
        total = float(scale(trainer.ensemble.clip_rewards([clip])).mean(axis=0).sum())
        true = np.nan if clip.rewards is None else float(clip.rewards.mean())
        scored.append(Scored(clip_id, len(clip), bool(clip.terminated[-1]), clip.step, total, true))
    return scored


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
