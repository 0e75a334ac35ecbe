"""Choose which two clips to ask about."""

from __future__ import annotations

import collections
from typing import Callable, Sequence

import numpy as np

from rlhp.config import LabelSettings
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore

CANDIDATES = 10  # pairs considered for each one asked


def draw_candidates(
    pool: Sequence[tuple[int, int]],
    count: int,
    is_paired: Callable[[int, int], bool],
    rng: np.random.Generator,
    recency: float,
) -> list[tuple[int, int]]:
    """Up to `count` pairs that were not asked before, from a pool of (clip id, policy step).

    The newest clip is drawn e^`recency` times as often as the oldest. Which goes on the left is random.
    """
    if len(pool) < 2:
        return []
    ids, steps = np.array(pool).T
    chances = np.exp(-recency * (steps.max() - steps) / (np.ptp(steps) + 1))
    found: list[tuple[int, int]] = []
    for left, right in rng.choice(ids, (count + 100, 2), p=chances / chances.sum()).tolist():
        if left != right and not is_paired(left, right):
            found.append((left, right))
            if len(found) == count:
                break
    return found


def disagreement(left_returns: np.ndarray, right_returns: np.ndarray) -> np.ndarray:
    """The variance over members of the chance that left wins, from `[members, pairs]` returns."""
    return (0.5 * np.tanh(0.5 * (left_returns - right_returns))).var(axis=0)


class Chooser:
    """`pool` holds the newest clips, as (id, policy step)."""

    def __init__(
        self, store: LabelStore, settings: LabelSettings, rng: np.random.Generator
    ) -> None:
        self.pool = collections.deque(store.newest_clips(settings.max_segs), settings.max_segs)
        self._store, self._recency, self._rng = store, settings.pair_recency, rng
        self.score_by(None)

    def score_by(self, clip_returns: Callable[[Sequence[Clip]], np.ndarray] | None) -> None:
        """`clip_returns` gives `[members, clips]`. With none, any pair will do."""
        self._clip_returns = clip_returns
        self._returns: dict[int, np.ndarray] = {}

    def choose(self, count: int) -> list[tuple[int, int]]:
        """Up to `count` new pairs."""
        chosen: list[tuple[int, int]] = []

        def is_paired(left: int, right: int) -> bool:
            return (
                (left, right) in chosen
                or (right, left) in chosen
                or self._store.is_paired(left, right)
            )

        for _ in range(count):
            wanted = CANDIDATES if self._clip_returns else 1
            candidates = draw_candidates(self.pool, wanted, is_paired, self._rng, self._recency)
            if not candidates:
                break
            chosen.append(candidates[self._most_disputed(candidates)])
        return chosen

    def _most_disputed(self, candidates: list[tuple[int, int]]) -> int:
        if self._clip_returns is None:
            return 0
        new = sorted({clip for pair in candidates for clip in pair} - set(self._returns))
        if new:
            self._returns.update(zip(new, self._clip_returns([*map(self._store.clip, new)]).T))
        left, right = (np.transpose([self._returns[i] for i in side]) for side in zip(*candidates))
        return int(disagreement(left, right).argmax())
