"""Say how the teaching is going, without a true reward: a person's own task has none."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from scipy import special

from rlhp.core.specs import ActionSpec
from rlhp.feedback.clips import Clip
from rlhp.feedback.familiarity import Familiarity, seen_in
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.trainer import RewardTrainer

RECENT_ANSWERS, RECENT_CLIPS, LABELLED_CLIPS = 30, 30, 300
FEWEST = 10  # answers or clips that a finding can rest on
UNDECIDED_SHARE = 0.7
ALIKE = 0.25  # the recent clips' spread, over that of the labelled ones
UNSEEN_SHARE = 0.5  # of the recent steps
SETTLED = 0.7  # of the differences between clips that the members agree on
PROVEN = 0.85  # an accuracy on held-out labels

_FINDINGS = {
    "ties": (
        'Most of the recent answers are ties or "can\'t tell", which teach little. If the agent '
        "already does what you want, no more labels are needed. If not, prefer any small sign of "
        "progress, or start a run with a larger --clip_steps or with --demos."
    ),
    "stuck": (
        "The agent is stuck in one behaviour, and it is not the best that the labels have seen. "
        "Prefer any clip that departs from it in a useful way, and let it explore again: {more}."
    ),
    "unseen": (
        "The agent now goes where no labelled clip has been, so its reward there is a guess. "
        "Label what it does now: {more}."
    ),
    "few": (
        "There are too few labels to settle the reward, so the result may not be what you meant. "
        "Give more: {more}."
    ),
}


def sentence(finding: str, more_labels: str, has_page: bool) -> str:
    """`more_labels` is the command that asks for some."""
    way = 'press "Not what I meant" on the page, or ' * has_page + f"run `{more_labels}`"
    return _FINDINGS[finding].format(more=way)


def findings(
    store: LabelStore, trainer: RewardTrainer | None, step: int, is_over: bool
) -> list[str]:
    """Until a lesson `is_over`, its next sitting will see to what is unseen or unsettled."""
    found = ["ties"] * _is_undecided(store.history(RECENT_ANSWERS, given_only=True))
    if trainer is None:
        return found
    labels = store.window(10**6, given_only=True)
    ids = labelled_clips(labels)
    ids = ids[:: len(ids) // LABELLED_CLIPS + 1]
    newest = [clip_id for clip_id, made in store.newest_clips(RECENT_CLIPS) if made]
    if step and min(len(newest), len(ids)) >= FEWEST:
        labelled, recent = ([*map(store.clip, some)] for some in (ids, newest))
        known, now = (_summaries(store.spec.action, clips) for clips in (labelled, recent))
        worths = (_worths(trainer, clips) for clips in (labelled, recent))
        found += ["stuck"] * (is_alike(known, now) and is_poor(*worths))
        if is_over:
            unfamiliar = map(Familiarity(store.spec, labelled).unfamiliar, recent)
            found += ["unseen"] * bool(np.concatenate([*unfamiliar]).mean() > UNSEEN_SHARE)
    if is_over and labels:
        winners = sum(label.choice != "equal" for label in labels)
        if winners < FEWEST or not is_settled(trainer.returns_of(ids), *trainer.held_out_score()):
            found.append("few")
    return found


def _is_undecided(answers: Sequence[Label]) -> bool:
    undecided = sum(label.choice in ("equal", "skip") for label in answers)
    return len(answers) >= FEWEST and undecided >= UNDECIDED_SHARE * len(answers)


def _summaries(action: ActionSpec, clips: Sequence[Clip]) -> list[np.ndarray]:
    """Of what each clip shows, and of what it does: the means and the deviations,
    `[clips, 2, features]`."""

    def seen(clip: Clip) -> np.ndarray:
        return np.concatenate([*seen_in(clip).values()], 1)

    def done(clip: Clip) -> np.ndarray:
        picks, numbers = action.split(clip.actions)
        return np.concatenate([*picks, numbers], 1)

    return [
        np.array([[x.mean(axis=0), x.std(axis=0)] for x in map(read, clips)])
        for read in (seen, done)
    ]


def _standardised(known: np.ndarray, now: np.ndarray) -> list[np.ndarray]:
    """In deviations of each feature over all the steps, `[clips, 2 * features]`."""
    means, deviations = np.concatenate([known, now]).swapaxes(0, 1)
    spread = np.sqrt(means.var(axis=0) + np.square(deviations).mean(axis=0)) + 1e-9
    return [(x / spread).reshape(len(x), -1) for x in (known, now)]


def is_alike(known: Sequence[np.ndarray], now: Sequence[np.ndarray]) -> bool:
    """Whether the recent clips hardly differ, either in what they show or in what they do."""
    spreads = (
        [x.var(axis=0).sum() ** 0.5 for x in _standardised(*both)] for both in zip(known, now)
    )
    return any(recent < ALIKE * labelled for labelled, recent in spreads)


def _worths(trainer: RewardTrainer, clips: Sequence[Clip]) -> np.ndarray:
    return trainer.ensemble.clip_returns(clips).mean(axis=0)


def is_poor(labelled: np.ndarray, recent: np.ndarray) -> bool:
    """Whether even the best recent clip falls plainly short of the better labelled ones.

    Where progress is what pays, an agent that waits at its goal has only a few good clips.
    """
    return bool(np.quantile(labelled, 0.9) - recent.max() > 0.5 * labelled.std())


def is_settled(returns: np.ndarray, right: int, held_out: int) -> bool:
    """Networks may differ over what no label asks about, and still predict every answer."""
    least_accuracy = special.betaincinv(right, held_out - right + 1, 0.025) if right else 0
    return bool(least_accuracy >= PROVEN or agreement(returns) >= SETTLED)


def agreement(returns: np.ndarray) -> float:
    """From 0 to 1: how much of the members' differences between clips they have in common."""
    centred = returns - returns.mean(axis=1, keepdims=True)
    directions = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    return float(np.square(directions.mean(axis=0)).sum())
