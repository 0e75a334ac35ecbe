"""Look into a run's reward: how well it predicts labels that it never saw, and where it is wrong."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from rlhp.analysis import report
from rlhp.config import ARCHITECTURE, LINEAR, RewardSettings
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.nn.workload import is_small
from rlhp.reward.kinds import make_trainer
from rlhp.reward.trainer import Margins
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.system import runtime
from rlhp.system.errors import UsageError
from rlhp.system.files import write_atomically
from rlhp.system.printing import counted
from rlhp.web import address

MOST_LABELS, MOST_CLIPS, SHOWN = 20_000, 2000, 4
CONFIDENCE_EDGES = np.linspace(0.5, 1, 6)


def inspect(folder: Path, device: Any = "cpu", debug: bool = False) -> dict[str, Any]:
    """Write the report, and return its figures."""
    config, spec = folders.read_config(folder)
    checkpoints.require_some(folder, checkpoints.REWARD)
    saved = checkpoints.load(folder, checkpoints.REWARD)
    meta, shape = saved.meta, saved.meta["architecture"]
    settings = replace(config.section(RewardSettings), **{k: shape[k] for k in ARCHITECTURE})
    if settings.reward_model != LINEAR:
        runtime.load_tensorflow(debug)
        device = runtime.choose_device(device, is_small(spec))
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(LabelStore(folder, read_only=True))
        trainer = make_trainer(store, settings, saved, config.seed, device)
        stack.callback(trainer.ensemble.close)
        newest = store.window(MOST_LABELS, given_only=True)
        labels = [label for label in newest if label.position >= meta.get("since", 0)]
        ids = list(dict.fromkeys(labelled_clips(labels) + store.typical_clips(MOST_CLIPS)))
        if not ids:
            raise UsageError(f"{folder} holds no clips to look at.")
        scale, predicted, true = trainer.version().scale, [], []
        for clip in map(store.clip, counted(ids, len(ids), "Scoring clip")):
            predicted.append(float(scale(trainer.ensemble.clip_rewards([clip])).mean()))
            true.append(np.nan if clip.rewards is None else float(clip.rewards.mean()))
        margins = trainer.margins(labels)
        ranked = [{"clip": ids[i], "reward": predicted[i]} for i in np.argsort(predicted)[::-1]]
        figures = {
            "env": store.spec.name,
            "labels": store.n_labels,
            "set_aside": len({x.pair_id for x in newest} - {x.pair_id for x in labels}),
            "reward_is_behind": meta.get("revision", store.revision) != store.revision,
            "advice": (folders.read_summary(folder) or {}).get("advice", []),
            **_accuracy(labels, margins, trainer.answers),
            **_best_and_worst(ranked, store),
            "disputed": _disputed(labels, margins, trainer.answers),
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
