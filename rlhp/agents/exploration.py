"""Two ways for an agent to reach what it has not done yet, since labels can only rank what it has."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.parts import Part
from rlhp.core.specs import ActionSpec, Frames, select
from rlhp.core.trajectory import Transitions

Reader = Callable[[Frames], Any]  # as `Learner.whereabouts`


class Holds(Part):
    """Interrupts a policy with random actions that are held for a while (Dabney et al. 2021), since
    jitter alone goes nowhere. Groups of environments must ask in turn, as `Player` has them do."""

    LONGEST = 100  # steps that an action is held for

    def __init__(self, action: ActionSpec, n_envs: int) -> None:
        self._action = action
        # A body with several joints is only thrown over by an action that lasts.
        self._longest = max(1.0, self.LONGEST / max(1, action.reals) ** 3)
        self._held = np.zeros((n_envs, *action.shape), action.dtype)
        self._left = np.zeros(n_envs, int)
        self._next = 0

    def whose_turn(self, count: int) -> np.ndarray:
        """The environments of the next call."""
        return self._next + np.arange(count)

    def __call__(
        self, actions: np.ndarray, chance: float | np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """With that chance, each environment that is not holding an action begins to."""
        rows = np.s_[self._next : self._next + len(actions)]
        self._next = rows.stop % len(self._left)
        held, left = self._held[rows], self._left[rows]
        begin = np.flatnonzero((left <= 0) & (rng.random(len(left)) < chance))
        if len(begin):
            held[begin] = self._action.sample(rng, len(begin))
            # The chance of a length falls as its square, so every scale gets about as many steps.
            left[begin] = 1 / rng.uniform(1 / (self._longest + 1), 1, len(begin))
        actions = actions.astype(held.dtype)
        actions[left > 0] = held[left > 0]
        left -= left > 0
        return actions


class Novelty(RewardModel, Part):
    """Rewards what it `read`s of a frame by its distance to a near neighbour among those `seen`,
    `[count, features]` (Liu and Abbeel 2021; Lee et al. 2021). The rewards of those have mean 0 and deviation `std`."""

    NEIGHBOUR, AT_ONCE = 3, 500
    reads_images = False

    def __init__(self, read: Reader, seen: np.ndarray, std: float, version: int) -> None:
        self._read, self.version, self._middle = read, version, seen.mean(axis=0)
        # A feature that has hardly varied yet must not outweigh all the others when it does.
        self._spread = np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), 1)
        points = ((seen - self._middle) / self._spread).astype(np.float32)
        self._seen, self._squares = -2 * points.T, np.square(points).sum(axis=1)
        usual = self._distances(seen)
        self._usual, self._gain = usual.mean(), std / max(usual.std(), 0.01)

    def _distances(self, vectors: np.ndarray) -> np.ndarray:
        """By one product with all that it has seen. With a hundred features, a tree takes twenty times as long."""
        points, found = ((vectors - self._middle) / self._spread).astype(np.float32), []
        for some in np.split(points, range(self.AT_ONCE, len(points), self.AT_ONCE)):
            squares = some @ self._seen
            squares += self._squares
            for _ in range(min(self.NEIGHBOUR, len(self._squares)) - 1):
                squares[np.arange(len(some)), squares.argmin(axis=1)] = np.inf
            found.append(squares.min(axis=1) + np.square(some).sum(axis=1))
        return np.log1p(np.sqrt(np.concatenate(found).clip(0)))

    def __call__(self, steps: Transitions) -> np.ndarray:
        reached = self._read(select(steps.next_observations, np.s_[:, :, -1]))
        distances = self._distances(reached.reshape(-1, reached.shape[-1]))
        return (self._gain * (distances - self._usual)).reshape(steps.shape).astype(np.float32)


class Visits(Part):
    """An even sample of what it `read`s of all the frames that it is shown."""

    KEPT, NOVELTY = 500, Novelty

    def __init__(self, read: Reader, rng: np.random.Generator) -> None:
        self._read, self._count, self._rng = read, 0, rng

    def __len__(self) -> int:
        return self._count

    def add(self, frames: Frames) -> None:
        vectors = self._read(frames)
        if vectors is None:
            return
        vectors = vectors.reshape(-1, vectors.shape[-1])
        if not self._count:
            self._kept = np.zeros((self.KEPT, vectors.shape[1]), np.float32)
        numbers = self._count + np.arange(len(vectors))
        places = np.where(numbers < self.KEPT, numbers, self._rng.integers(numbers + 1))
        self._kept[places[places < self.KEPT]] = vectors[places < self.KEPT]
        self._count += len(vectors)

    def novelty(self, std: float) -> Novelty:
        return self.NOVELTY(self._read, self._kept[: self._count], std, self._count)
