"""Old steps, kept so that they can be learned from again under a newer reward."""

from __future__ import annotations

import collections
import pickle
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.config import AgentSettings
from rlhp.core import specs
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory, Transitions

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
    action = np.zeros(spec.action.shape, spec.action.dtype).nbytes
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
        self._actions = np.zeros((size, *spec.action.shape), spec.action.dtype)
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
            ends = self._terminated[stale]
            values[stale] = term(Transitions(before, self._actions[stale], after, ends))
            versions[stale] = term.version
        return values[rows]

    def _after(self, rows: np.ndarray) -> Frames:
        older = {part: stacks[:, 1:][rows] for part, stacks in self._observations.items()}
        return specs.join([older, select(self._results, rows[..., None])], rows.ndim)


@dataclass
class _Stretch:
    """One environment's part of a rollout, with its `rewards` under those `versions` of the reward."""

    packed: bytes  # a game's frames shrink to about a tenth
    rewards: np.ndarray | None = None
    versions: tuple[int, ...] | None = None


class RolloutReplay:
    """Keeps old steps in order, for a learner whose targets look far ahead."""

    def __init__(self, spec: EnvSpec, settings: AgentSettings) -> None:
        self._steps, self._runs = settings.n_steps, settings.n_envs
        size = sum(x.nbytes for x in spec.empty_frames(self._steps + spec.stack).values())
        kept = max(self._runs, settings.replay_megabytes * 10**6 // (size + 2000))
        self._stretches: collections.deque[_Stretch] = collections.deque(maxlen=kept)

    def add(self, trajectory: Trajectory) -> None:
        for start in range(0, trajectory.steps, self._steps):
            for run in range(trajectory.runs):
                steps = trajectory.cut(run, start, start + self._steps)
                self._stretches.append(_Stretch(zlib.compress(pickle.dumps(steps), 1)))

    def draw(
        self, count: int, reward: Sequence[RewardModel], rng: np.random.Generator
    ) -> tuple[list[Trajectory], list[Any]]:
        """The newest rollout's stretches and older ones, half of those from the newest quarter; and their
        rewards, in which the terms of `reward` add to any that were given with the steps."""
        newest = min(count, self._runs, len(self._stretches))
        ages = [*range(newest), *len(self._stretches) * rng.random(count - newest) ** 2]
        drawn = [self._stretches[-1 - int(age)] for age in ages]
        runs = [pickle.loads(zlib.decompress(stretch.packed)) for stretch in drawn]
        versions = tuple(term.version for term in reward)
        stale = [at for at, stretch in enumerate(drawn) if stretch.versions != versions]
        for length in sorted({runs[at].steps for at in stale}):
            alike = [at for at in stale if runs[at].steps == length]
            steps = Trajectory.side_by_side([runs[at] for at in alike]).transitions()
            learned = sum((term(steps) for term in reward), np.zeros(steps.shape))
            for at, rewards in zip(alike, learned[:, None]):
                given = runs[at].rewards
                drawn[at].rewards = rewards + (0 if given is None else given)
                drawn[at].versions = versions
        return runs, [stretch.rewards for stretch in drawn]
