"""Old steps, kept so that they can be learned from again under a newer reward."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from rlhp.config import OBJECTS
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory, Transitions

_UNLABELLED = -1
_RELABELLED_BYTES = 4 * 10**6  # of frames at once


class Sample(NamedTuple):
    """A step is worth its `returns`, the discounted rewards of the next few steps, plus `discounts`
    times the value of `following`. The leading axes are those of the steps that were asked for."""

    observations: Frames
    actions: np.ndarray
    returns: np.ndarray
    following: Frames
    discounts: np.ndarray


class Replay:
    """Steps and frames are numbered as they come, and each frame is kept once. The oldest make room
    for new ones, so that the steps from `oldest` up to `added` are there."""

    def __init__(
        self, spec: EnvSpec, megabytes: int, objects: int = 0, images: bool = True
    ) -> None:
        """Frames may come with so many features of their `objects`. A sample may do without `images`."""
        self._unseen = "" if images else "image"
        frame = sum(array.nbytes for array in spec.empty_frames().values()) + spec.mask_size
        frame += 4 * objects
        action = np.zeros(spec.action.shape, spec.action.dtype).nbytes
        self._size = size = max(1, megabytes * 10**6 // (frame + action + 8 * spec.stack + 42))
        self._frames, self._at_once = spec.empty_frames(size), 1 + _RELABELLED_BYTES // frame
        if objects:
            self._frames[OBJECTS] = np.zeros((size, objects), np.float32)
        if spec.masked:
            self._frames["mask"] = np.zeros((size, spec.mask_size), bool)
        self._shown = np.zeros((size, spec.stack + 1), np.int64)  # a step's stack, and its result
        self._actions = np.zeros((size, *spec.action.shape), spec.action.dtype)
        self._terminated, self._truncated, self._acted = np.zeros((3, size), bool)
        self._gaps = np.zeros(size, np.int32)  # to the episode's next step; 0 if there is none
        self._given = np.zeros(size, np.float32)
        # For each term of the reward: its values, and the version of it that gave them.
        self._terms: list[tuple[np.ndarray, np.ndarray]] = []
        self.oldest = self.added = self._frames_added = 0
        self._last: tuple[Trajectory, np.ndarray] | None = None  # with its last stacks' numbers

    def __len__(self) -> int:
        return self.added - self.oldest

    def add(self, trajectory: Trajectory) -> np.ndarray:
        """Return the steps' numbers, `[runs, steps]`."""
        runs, stack, ends = trajectory.runs, trajectory.stack, trajectory.ends
        known, frames_before = np.zeros((runs, 0), np.int64), self._frames_added
        if self._last and trajectory.continues(self._last[0]):
            earlier, known = self._last
            self._gaps[(self.added - runs + np.arange(runs)) % self._size] = (
                runs * ~earlier.ends[:, -1]
            )
        new = select(trajectory.frames, np.s_[:, known.shape[1] :])
        frames = np.hstack([known, self._keep({k: x.swapaxes(0, 1) for k, x in new.items()}).T])
        shown = frames[:, np.arange(trajectory.steps)[:, None] + np.arange(stack + 1)]
        shown[ends, -1] = self._keep(select(trajectory.final, None))[0]

        numbers = self.added + np.arange(ends.size).reshape(-1, runs).T
        rows = numbers.T % self._size
        self._shown[rows], self._actions[rows] = (
            shown.swapaxes(0, 1),
            trajectory.actions.swapaxes(0, 1),
        )
        self._terminated[rows], self._truncated[rows] = (
            trajectory.terminated.T,
            trajectory.truncated.T,
        )
        self._acted[rows] = trajectory.acted.T
        self._given[rows] = 0 if trajectory.rewards is None else trajectory.rewards.T
        self._gaps[rows] = runs * ~ends.T
        self._gaps[rows[-1]] = 0
        for _, versions in self._terms:
            versions[rows] = _UNLABELLED
        self.added, self._last = self.added + ends.size, (trajectory, frames[:, -stack:])
        self._forget(self._frames_added - frames_before)
        return numbers

    def _keep(self, frames: Frames) -> np.ndarray:
        """Return the numbers of frames with two leading axes."""
        shape = next(iter(frames.values())).shape[:2]
        numbers = self._frames_added + np.arange(shape[0] * shape[1]).reshape(shape)
        for part, array in frames.items():
            self._frames[part][numbers % self._size] = array
        self._frames_added += numbers.size
        return numbers

    def _forget(self, most: int) -> None:
        """The steps whose first frame has been written over."""
        self.oldest = max(self.oldest, self.added - self._size)
        rows = np.arange(self.oldest, min(self.added, self.oldest + most)) % self._size
        self.oldest += int(np.count_nonzero(self._shown[rows, 0] < self._frames_added - self._size))

    def read_anew(self, objects: Callable[[np.ndarray], np.ndarray]) -> None:
        """For the frames that are there, once the objects are others."""
        self._frames[OBJECTS][: self._frames_added] = objects(
            self._frames["image"][: self._frames_added]
        )

    def _stacks(self, steps: np.ndarray, is_after: Any, left_out: str) -> Frames:
        frames = {part: x for part, x in self._frames.items() if part != left_out}
        shown = self._shown[steps % self._size] % self._size
        return select(
            frames, np.where(np.asarray(is_after)[..., None], shown[..., 1:], shown[..., :-1])
        )

    def observations(self, steps: np.ndarray, is_after: Any = False) -> Frames:
        """Before each step or, where it `is_after`, what the step led to."""
        return self._stacks(steps, is_after, self._unseen)

    def actions(self, steps: np.ndarray) -> np.ndarray:
        return self._actions[steps % self._size]

    def acted(self, steps: np.ndarray) -> np.ndarray:
        """Which are not idle."""
        return self._acted[steps % self._size]

    def endings(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which terminate, and which are truncated."""
        return self._terminated[steps % self._size], self._truncated[steps % self._size]

    def rewards(self, steps: np.ndarray, reward: Sequence[RewardModel] = ()) -> np.ndarray:
        """The terms of `reward` add to the rewards that were given with the steps."""
        rows = steps % self._size
        return sum((self._term(*term, rows) for term in enumerate(reward)), self._given[rows])

    def _term(self, index: int, term: RewardModel, rows: np.ndarray) -> np.ndarray:
        """Relabels only what is about to be used, so the cost does not grow with the buffer."""
        if index == len(self._terms):
            never = np.full(self._size, _UNLABELLED, np.int64)
            self._terms.append((np.zeros(self._size, np.float32), never))
        values, versions = self._terms[index]
        left_out = OBJECTS if term.reads_images else "image"
        every = np.unique(rows[versions[rows] != term.version])[None]
        for at in range(0, every.size, self._at_once):
            stale = every[:, at : at + self._at_once]
            before, after = (self._stacks(stale, x, left_out) for x in (False, True))
            values[stale] = term(
                Transitions(before, self._actions[stale], after, self._terminated[stale])
            )
            versions[stale] = term.version
        return values[rows]

    def sample(
        self, steps: np.ndarray, count: int, gamma: float, reward: Sequence[RewardModel] = ()
    ) -> Sample:
        """A return sums up to `count` rewards."""
        chain, weights = [steps], [np.ones(steps.shape, np.float32)]
        discounts = gamma * weights[0]
        for _ in range(count - 1):
            gaps = self._gaps[chain[-1] % self._size]
            chain.append(chain[-1] + gaps)
            weights.append(discounts * (gaps > 0))
            discounts = np.where(gaps > 0, gamma * discounts, discounts)
        return Sample(
            self.observations(steps),
            self.actions(steps),
            np.sum(np.multiply(weights, self.rewards(np.array(chain), reward)), axis=0),
            self.observations(chain[-1], True),
            discounts * ~self.endings(chain[-1])[0],
        )
