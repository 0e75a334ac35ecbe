"""Which labels each member trains on, and how well it predicts the others."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from rlhp.feedback.labels import Label
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.ensemble import Ensemble


@dataclass(frozen=True)
class Split:
    """Drawn from the number of the first pair that had a label's two clips, so that every answer
    about them falls on the same side, and so that nothing is redrawn as labels arrive."""

    seed: int
    members: int
    held_out_share: float | None = None

    def counts(self, labels: Sequence[Label]) -> np.ndarray:
        """`[members, labels]`: how often a label is in each member's sample; 0 holds it out."""
        return np.reshape([_counts(self, label.first) for label in labels], (-1, self.members)).T


@functools.lru_cache(2**16)
def _counts(split: Split, number: int) -> np.ndarray:
    rng = np.random.default_rng([split.seed, number])
    if split.held_out_share is None:
        return rng.poisson(1.0, split.members)  # a bootstrap sample, which leaves 1/e out
    # Members hold out different labels, so that as many as possible are seen by some and test others.
    place = (rng.random() - np.arange(split.members) / split.members) % 1
    return (place >= split.held_out_share).astype(int)


def held_out_margins(
    ensemble: Ensemble, store: LabelStore, labels: Sequence[Label], split: Split
) -> np.ndarray:
    """By how much the members that never trained on each label prefer its left clip; else NaN."""
    counts, margins = split.counts(labels), np.zeros((split.members, len(labels)))
    for index in np.flatnonzero((counts == 0).any(axis=0)):
        left, right = ensemble.clip_returns(
            [store.clip(labels[index].left), store.clip(labels[index].right)]
        ).T
        margins[:, index] = left - right
    return unseen_mean(margins, counts)


def unseen_mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of `[members, labels]` over the members whose count is 0; NaN where there are none."""
    return np.ma.masked_array(values, counts > 0).mean(axis=0).astype(float).filled(np.nan)


def score(labels: Sequence[Label], margins: np.ndarray) -> tuple[int, int]:
    """Of the held-out labels that name a winner: how many were predicted, and how many there are."""
    sides = np.array([{"left": 1, "right": -1}.get(label.choice, 0) for label in labels])
    counted = (sides != 0) & ~np.isnan(margins)
    return int((sides[counted] * margins[counted] > 0).sum()), int(counted.sum())
