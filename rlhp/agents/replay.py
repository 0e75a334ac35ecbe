"""Old steps, kept so that they can be learned from again under a newer reward."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory

RECENT_STEPS = 5000
UNLABELLED = -1


class Sample(NamedTuple):
    """`[batch, ...]`. The return goes on from `following`, wherever `goes_on` is 1."""

    observations: Frames
    actions: np.ndarray
    rewards: np.ndarray
    following: Frames
    goes_on: np.ndarray


def capacity(spec: EnvSpec, megabytes: int) -> int:
    frame = sum(array.nbytes for array in spec.empty_frames().values())
    action = np.zeros(spec.action_shape, spec.action_dtype).nbytes
    return max(1, megabytes * 10**6 // (frame * (spec.stack + 2) + action + 16))


class Replay:
    """The oldest steps make room for new ones. If `endless`, a termination leads to the next start."""

    def __init__(self, spec: EnvSpec, megabytes: int, endless: bool) -> None:
        self.capacity, self._endless = capacity(spec, megabytes), endless
        size = self.capacity
        self._observations = spec.empty_frames(size, spec.stack)
        self._results, self._following = spec.empty_frames(size), spec.empty_frames(size)
        self._actions = np.zeros((size, *spec.action_shape), spec.action_dtype)
        self._rewards, self._goes_on = np.zeros((2, size), np.float32)
        self._versions = np.zeros(size, np.int64)  # of the reward model that labelled each step
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, trajectory: Trajectory) -> None:
        count = trajectory.runs * trajectory.steps
        rows = (self._added + np.arange(count).reshape(trajectory.steps, -1).T) % self.capacity
        observations, actions, results = trajectory.transitions()
        restarts = trajectory.terminated & ~trajectory.truncated
        for part, frames in trajectory.frames.items():
            self._observations[part][rows] = observations[part]
            self._results[part][rows] = self._following[part][rows] = results[part][:, :, -1]
            self._following[part][rows[restarts]] = frames[:, trajectory.stack :][restarts]
        self._actions[rows], self._versions[rows] = actions, UNLABELLED
        self._rewards[rows] = 0 if trajectory.rewards is None else trajectory.rewards
        self._goes_on[rows] = self._endless | ~trajectory.terminated
        self._added += count

    def draw(
        self, rng: np.random.Generator, batches: int, size: int, recent_share: float
    ) -> np.ndarray:
        """`[batches, size]` rows, of which `recent_share` are among the newest."""
        reach = np.full(size, len(self))
        reach[: round(recent_share * size)] = min(len(self), RECENT_STEPS)
        return (self._added - 1 - rng.integers(reach, size=(batches, size))) % self.capacity

    def relabel(self, rows: np.ndarray, reward: RewardModel) -> None:
        """Only what is about to be used, so the cost does not grow with the buffer."""
        stale = np.unique(rows[self._versions[rows] != reward.version])[None]
        if stale.size:
            self._rewards[stale] = reward(
                select(self._observations, stale),
                self._actions[stale],
                self._next(stale, self._results),
            )
            self._versions[stale] = reward.version

    def _next(self, rows: np.ndarray, newest: Frames) -> Frames:
        axis = rows.ndim
        return {
            part: np.concatenate(
                [stacks[:, 1:][rows], np.expand_dims(newest[part][rows], axis)], axis
            )
            for part, stacks in self._observations.items()
        }

    def sample(self, rows: np.ndarray) -> Sample:
        return Sample(
            select(self._observations, rows),
            self._actions[rows],
            self._rewards[rows],
            self._next(rows, self._following),
            self._goes_on[rows],
        )
