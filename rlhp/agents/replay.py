"""Old steps, kept so that they can be learned from again under a newer reward."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from rlhp.core import specs
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory

RECENT_STEPS, RECENT_SHARE = 5000, 0.5
UNLABELLED = -1


class Sample(NamedTuple):
    """`[batches, size, ...]`. A step is worth its `returns`, the discounted rewards of the next few
    steps, plus `discounts` times the value of `following`."""

    observations: Frames
    actions: np.ndarray
    returns: np.ndarray
    following: Frames
    discounts: np.ndarray


def capacity(spec: EnvSpec, megabytes: int) -> int:
    frame = sum(array.nbytes for array in spec.empty_frames().values())
    action = np.zeros(spec.action_shape, spec.action_dtype).nbytes
    return max(1, megabytes * 10**6 // (frame * (spec.stack + 1) + action + 40))


class Replay:
    """The oldest steps make room for new ones. A return sums up to `return_steps` rewards.

    If `endless`, a termination leads to the next start."""

    def __init__(
        self, spec: EnvSpec, megabytes: int, return_steps: int, endless: bool = False
    ) -> None:
        self._return_steps, self._endless = return_steps, endless
        self.capacity = size = capacity(spec, megabytes)
        self._observations = spec.empty_frames(size, spec.stack)
        self._results = spec.empty_frames(size)
        self._actions = np.zeros((size, *spec.action_shape), spec.action_dtype)
        self._terminated = np.zeros(size, bool)
        self._gaps = np.zeros(size, np.int32)  # rows to the episode's next step; 0 if there is none
        self._given = np.zeros(size, np.float32)
        # For each term of the reward: its values, and the version of it that gave them.
        self._terms: list[tuple[np.ndarray, np.ndarray]] = []
        self._added = 0
        self._last: Trajectory | None = None

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, trajectory: Trajectory) -> None:
        runs, count = trajectory.runs, trajectory.runs * trajectory.steps
        if self._last and trajectory.continues(self._last):
            ends = self._breaks(self._last)[:, -1]
            self._gaps[(self._added - runs + np.arange(runs)) % self.capacity] = runs * ~ends
        rows = (self._added + np.arange(count).reshape(-1, runs).T) % self.capacity
        observations, actions, results, terminated = trajectory.transitions()
        for part in observations:
            self._observations[part][rows] = observations[part]
            self._results[part][rows] = results[part][:, :, -1]
        self._actions[rows], self._terminated[rows] = actions, terminated
        self._given[rows] = 0 if trajectory.rewards is None else trajectory.rewards
        self._gaps[rows] = runs * ~self._breaks(trajectory)
        self._gaps[rows[:, -1]] = 0
        for _, versions in self._terms:
            versions[rows] = UNLABELLED
        self._added, self._last = self._added + count, trajectory

    def _breaks(self, trajectory: Trajectory) -> np.ndarray:
        return trajectory.truncated if self._endless else trajectory.ends

    def draw(self, rng: np.random.Generator, batches: int, size: int) -> np.ndarray:
        """`[batches, size]` rows. Many are among the newest, which show what the policy does now."""
        reach = np.full(size, len(self))
        reach[: round(RECENT_SHARE * size)] = min(len(self), RECENT_STEPS)
        return (self._added - 1 - rng.integers(reach, size=(batches, size))) % self.capacity

    def sample(self, rows: np.ndarray, gamma: float, reward: Sequence[RewardModel] = ()) -> Sample:
        """The terms of `reward` add to the rewards that were given with the steps."""
        chain, weights = [rows], [np.ones(rows.shape, np.float32)]
        discounts = gamma * weights[0]
        for _ in range(self._return_steps - 1):
            gaps = self._gaps[chain[-1]]
            chain.append((chain[-1] + gaps) % self.capacity)
            weights.append(discounts * (gaps > 0))
            discounts = np.where(gaps > 0, gamma * discounts, discounts)
        steps = np.array(chain)
        rewards = [self._term(index, term, steps) for index, term in enumerate(reward)]
        following, ends = self._after(chain[-1]), self._terminated[chain[-1]]
        if self._endless:
            starts = (chain[-1] + self._gaps[chain[-1]])[ends] % self.capacity
            for part, stacks in following.items():
                stacks[ends] = self._observations[part][starts]
        return Sample(
            select(self._observations, rows),
            self._actions[rows],
            np.sum(np.multiply(weights, sum(rewards, self._given[steps])), axis=0),
            following,
            discounts * (self._endless | ~ends),
        )

    def _term(self, index: int, term: RewardModel, rows: np.ndarray) -> np.ndarray:
        """Relabels only what is about to be used, so the cost does not grow with the buffer."""
        if index == len(self._terms):
            never = np.full(self.capacity, UNLABELLED, np.int64)
            self._terms.append((np.zeros(self.capacity, np.float32), never))
        values, versions = self._terms[index]
        stale = np.unique(rows[versions[rows] != term.version])[None]
        if stale.size:
            before, after = select(self._observations, stale), self._after(stale)
            values[stale] = term(before, self._actions[stale], after, self._terminated[stale])
            versions[stale] = term.version
        return values[rows]

    def _after(self, rows: np.ndarray) -> Frames:
        older = {part: stacks[:, 1:][rows] for part, stacks in self._observations.items()}
        return specs.join([older, select(self._results, rows[..., None])], rows.ndim)
