"""A reward for reaching vectors unlike those seen so far, while labels remain.

Labels can only rank what the agent has done. The distance to a near neighbour
estimates how rare a state is (Liu and Abbeel 2021; Lee et al. 2021).
"""

from __future__ import annotations

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import Frames

KEPT, NEIGHBOUR = 500, 3
ROWS_AT_ONCE = 512


class Novelty(RewardModel):
    """Against `seen`, `[count, features]`. The rewards of those have mean 0 and deviation `std`."""

    def __init__(self, seen: np.ndarray, std: float, version: int) -> None:
        self.version, self._middle = version, seen.mean(axis=0)
        # A feature that has hardly varied yet must not outweigh all the others when it does.
        self._spread = np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), 1)
        self._seen = (seen - self._middle) / self._spread
        usual = self._distances(seen[:: len(seen) // ROWS_AT_ONCE + 1])
        self._usual, self._gain = usual.mean(), std / max(usual.std(), 0.01)

    def _distances(self, vectors: np.ndarray) -> np.ndarray:
        rows, rank = (vectors - self._middle) / self._spread, min(NEIGHBOUR, len(self._seen)) - 1
        sizes, nearest = np.square(self._seen).sum(axis=1), []
        for some in np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1):
            squares = np.partition(sizes - 2 * some @ self._seen.T, rank)[:, rank]
            nearest.append(squares + np.square(some).sum(axis=1))
        return np.log1p(np.sqrt(np.concatenate(nearest).clip(0)))

    def __call__(
        self,
        observations: Frames,
        actions: np.ndarray,
        next_observations: Frames,
        terminated: np.ndarray | None = None,
    ) -> np.ndarray:
        reached = next_observations["vector"][:, :, -1]
        distances = self._distances(reached.reshape(-1, reached.shape[-1]))
        return (
            (self._gain * (distances - self._usual)).reshape(reached.shape[:2]).astype(np.float32)
        )


class Visits:
    """An even sample of all the vectors that it is shown."""

    def __init__(self, features: int, rng: np.random.Generator) -> None:
        self._kept, self._count, self._rng = np.zeros((KEPT, features), np.float32), 0, rng

    def __len__(self) -> int:
        return self._count

    def add(self, vectors: np.ndarray) -> None:
        numbers = self._count + np.arange(len(vectors))
        places = np.where(numbers < KEPT, numbers, self._rng.integers(numbers + 1))
        self._kept[places[places < KEPT]] = vectors[places < KEPT]
        self._count += len(vectors)

    def novelty(self, std: float) -> Novelty:
        return Novelty(self._kept[: self._count], std, self._count)
