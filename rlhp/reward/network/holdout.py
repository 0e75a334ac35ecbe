"""Which labels each member trains on."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from rlhp.feedback.labels import Label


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


def unseen_mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of `[members, labels]` over the members whose count is 0; NaN where there are none."""
    return np.ma.masked_array(values, counts > 0).mean(axis=0).astype(float).filled(np.nan)
