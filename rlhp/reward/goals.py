"""Tell a lesson that teaches another goal from one that teaches more of the same.

Earlier labels that contradict a lesson hold the policy back however little they weigh: the new labels
seldom cover the place where the old reward peaks. So two rewards compete at predicting the lesson's
first labels: the one learned so far, and one learned from those labels alone, by cross-validation.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from dataclasses import dataclass
from typing import Callable

import numpy as np

from rlhp.config import RewardSettings
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward import holdout
from rlhp.reward.trainer import RewardTrainer

FOLDS = 5
LEAST_LEAD, LEAST_SHARE = 3, 0.1  # of the labels, that the new reward must be ahead by


@dataclass(frozen=True)
class Contest:
    """Of the lesson's `labels` that name a winner, the `old` reward predicts so many, and the `new`."""

    labels: int
    old: int
    new: int = 0

    @property
    def is_another_goal(self) -> bool:
        return self.new - self.old >= max(LEAST_LEAD, LEAST_SHARE * self.labels)


def contest(
    trainer: RewardTrainer,
    focus: int,
    store: LabelStore,
    settings: RewardSettings,
    tick: Callable[[], None],
) -> Contest:
    """On the labels from the position `focus` on, which `trainer` has not trained on yet."""
    window = store.window(settings.max_prefs, given_only=True)
    labels = [label for label in window if label.position >= focus]
    returns = (
        trainer.ensemble.clip_returns([store.clip(label.left), store.clip(label.right)]).mean(0)
        for label in labels
    )
    old, decided = holdout.score(labels, np.array([left - right for left, right in returns]))
    if not Contest(decided, old, decided).is_another_goal:
        return Contest(decided, old)
    folded = dataclasses.replace(settings, n_preds=FOLDS, held_out_share=1 / FOLDS, clips_on="host")
    rival = RewardTrainer(store, folded, trainer.ensemble.device)
    with contextlib.closing(rival.ensemble):
        rival.since = focus
        for _ in range(math.ceil(settings.n_initial_epochs * len(labels) / settings.batch_pairs)):
            tick()
            rival.train_batch()
        margins = holdout.held_out_margins(rival.ensemble, store, labels, rival.split)
    return Contest(decided, old, holdout.score(labels, margins)[0])
