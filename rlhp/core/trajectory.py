"""What happened in one or more environments over some steps."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Dict, Mapping, NamedTuple, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rlhp.core.specs import Frames, join, select, unmasked

Info = Dict[
    str, np.ndarray
]  # the numbers in an environment's `info`, with NaN where a step had none
SUCCESS_KEYS = ("success", "is_success")


def info_columns(rows: Sequence[Mapping[str, float]]) -> Info:
    """`[rows]` arrays, from the numbers of some steps or of some environments."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: np.array([row.get(key, np.nan) for row in rows], float) for key in keys}


class Transitions(NamedTuple):
    """All that a reward may depend on. The leading axes are alike; observations are stacks."""

    observations: Frames
    actions: np.ndarray
    next_observations: Frames
    terminated: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.terminated.shape

    def paying(self, rewards: Any) -> Transitions:
        """With the environment's own `rewards`, for a reward that builds on them."""
        paid = np.asarray(rewards, np.float32).reshape(*self.shape, 1, 1)
        return self._replace(next_observations={**self.next_observations, "paid": paid})


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`frames` is `[runs, steps + stack, ...]`: action t was taken on frames t to t + stack - 1.

    A run goes on across an episode's end, so the frame after one is the next episode's first.
    `final` holds the frames that episodes really ended on, `[ends, ...]`, run by run. The rest is
    `[runs, steps, ...]`. `rewards` are None where there are none, or where they must not be known.
    `info` is for figures and for labellers: nothing that shapes the policy may read it.

    Some vector environments spend a step on each reset, and ignore its action. Such a step is `idle`:
    it is a truncated episode of its own, from which nothing is to be learned, shown or counted.
    """

    frames: Frames
    actions: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final: Frames
    rewards: np.ndarray | None = None
    info: Info = field(default_factory=dict)
    idle: np.ndarray | None = None

    def __post_init__(self) -> None:
        shape = self.actions.shape[:2]
        for array in (self.terminated, self.truncated, self.rewards, *self.info.values()):
            if array is not None and array.shape != shape:
                raise ValueError(
                    "A trajectory needs as many rewards, ends and infos as it has actions."
                )
        ends = np.count_nonzero(self.ends)
        if self.stack < 1 or any(len(self.final[part]) != ends for part in self.frames):
            raise ValueError("A trajectory needs a frame after each step, and one for each end.")

    @classmethod
    def lacking_results(
        cls,
        frames: Frames,
        actions: np.ndarray,
        rewards: np.ndarray | None = None,
        terminated: np.ndarray | None = None,
    ) -> Trajectory:
        """One run, from `[steps, ...]` data that holds only the frames that were acted on.

        The last frame stands in for the result of the last action, and of any that terminated.
        """
        terminated = np.zeros(len(actions), bool) if terminated is None else terminated.astype(bool)
        return cls(
            {part: np.concatenate([array, array[-1:]])[None] for part, array in frames.items()},
            actions[None],
            terminated[None],
            np.zeros((1, len(actions)), bool),
            {part: array[-len(actions) :][terminated] for part, array in frames.items()},
            None if rewards is None else rewards[None],
        )

    @classmethod
    def of_episode(
        cls,
        frames: Frames,
        actions: np.ndarray,
        rewards: Any,
        terminated: bool,
        truncated: bool,
        info: Mapping[str, Any] | None = None,
    ) -> Trajectory:
        """One run, from `[steps + stack, ...]` frames and `[steps]` info. Only its last step may end it."""
        is_last = np.arange(len(actions))[None] == len(actions) - 1
        ends = is_last & terminated, is_last & truncated
        final = select(frames, np.s_[-1:] if terminated or truncated else np.s_[:0])
        rewards = None if rewards is None else np.asarray(rewards, np.float32).reshape(1, -1)
        numbers = {key: np.asarray(x, float).reshape(1, -1) for key, x in (info or {}).items()}
        return cls(select(frames, None), actions[None], *ends, final, rewards, numbers)

    @property
    def runs(self) -> int:
        return self.actions.shape[0]

    @property
    def steps(self) -> int:
        return self.actions.shape[1]

    @property
    def stack(self) -> int:
        return next(iter(self.frames.values())).shape[1] - self.steps

    @property
    def ends(self) -> np.ndarray:
        return self.terminated | self.truncated

    @property
    def acted(self) -> np.ndarray:
        """Which steps are not idle."""
        return np.ones_like(self.terminated) if self.idle is None else ~self.idle

    @property
    def success(self) -> np.ndarray:
        """What the environment reported of that at each step: 1, 0, or NaN for nothing."""
        said = [self.info[key] for key in SUCCESS_KEYS if key in self.info]
        return np.fmax.reduce([np.full(self.terminated.shape, np.nan), *said])

    def stacks(self) -> Frames:
        """The observation before each step and after the last, `[runs, steps + 1, stack, ...]`."""
        leading = (self.runs, self.steps + 1, self.stack)
        return {
            part: as_strided(x, leading + x.shape[2:], x.strides[:2] + x.strides[1:], False, False)
            for part, x in self.frames.items()
        }

    def transitions(self) -> Transitions:
        """Each step with its true result, `[runs, steps, ...]`."""
        stacks, ends = self.stacks(), self.ends
        results = select(stacks, np.s_[:, 1:])
        if ends.any():
            results = {part: array.copy() for part, array in results.items()}
            for part, array in results.items():
                array[ends, -1] = self.final[part]
        return Transitions(select(stacks, np.s_[:, :-1]), self.actions, results, self.terminated)

    def continues(self, earlier: Trajectory) -> bool:
        """Whether every run takes up where that of `earlier` stopped."""
        return all(
            np.array_equal(x[:, : self.stack], earlier.frames[part][:, -self.stack :])
            for part, x in self.frames.items()
        )

    def with_rewards(self, rewards: np.ndarray | None) -> Trajectory:
        """As a learner may see it: with these rewards, and without `info`."""
        return dataclasses.replace(self, rewards=rewards, info={})

    def endless(self) -> Trajectory:
        """As if each termination had led on to the next episode's start, as in Christiano et al. 2017."""
        never, truncated = np.zeros_like(self.terminated), self.truncated & self.acted
        final = select(self.final, truncated[self.ends])
        return dataclasses.replace(
            self, terminated=never, truncated=truncated, final=final, idle=None
        )

    def paying(self, first: np.ndarray | None = None) -> Trajectory:
        """With each step's reward in the frame that it led to. `first`, `[runs, stack, 1]`, has those
        of the steps before."""
        assert self.rewards is not None, "a run checks that a base reward is there"
        rewards = self.rewards.astype(np.float32)[..., None]
        first = np.zeros((self.runs, self.stack, 1), np.float32) if first is None else first
        frames = {**self.frames, "paid": np.concatenate([first, rewards], 1)}
        return dataclasses.replace(
            self, frames=frames, final={**self.final, "paid": rewards[self.ends]}
        )

    def with_masks(self, size: int) -> Trajectory:
        """With masks of that many options, or none. Where the steps had none, all was legal."""
        if size and "mask" in self.frames:
            return self
        frames, final = unmasked(self.frames), unmasked(self.final)
        if size:
            frames["mask"] = np.ones((self.runs, self.steps + self.stack, size), bool)
            final["mask"] = np.ones((np.count_nonzero(self.ends), size), bool)
        return dataclasses.replace(self, frames=frames, final=final)

    def cut(self, run: int, start: int, stop: int) -> Trajectory:
        """A copy of some steps of one run, as a clip keeps them: without masks."""
        at, inside = np.s_[run : run + 1, start:stop], np.zeros_like(self.terminated)
        inside[at] = True
        frames = select(unmasked(self.frames), np.s_[run : run + 1, start : stop + self.stack])
        return Trajectory(
            {part: x.copy() for part, x in frames.items()},
            self.actions[at].copy(),
            self.terminated[at].copy(),
            self.truncated[at].copy(),
            select(unmasked(self.final), inside[self.ends]),
            None if self.rewards is None else self.rewards[at].copy(),
            {key: x[at].copy() for key, x in self.info.items()},
        )

    @classmethod
    def in_turn(cls, pieces: Sequence[Trajectory]) -> Trajectory:
        """One trajectory from pieces that each take up where the last one stopped."""
        if len(pieces) == 1:
            return pieces[0]
        new = np.s_[:, pieces[0].stack :]
        frames = join([pieces[0].frames, *(select(piece.frames, new) for piece in pieces[1:])], 1)
        runs_of_ends = np.concatenate([np.nonzero(piece.ends)[0] for piece in pieces])
        final = select(join([p.final for p in pieces]), np.argsort(runs_of_ends, kind="stable"))
        return cls._of(pieces, 1, frames, final)

    @classmethod
    def side_by_side(cls, pieces: Sequence[Trajectory]) -> Trajectory:
        """One trajectory with the runs of all the pieces, which are equally long."""
        if len(pieces) == 1:
            return pieces[0]
        return cls._of(pieces, 0, join([p.frames for p in pieces]), join([p.final for p in pieces]))

    @classmethod
    def _of(
        cls, pieces: Sequence[Trajectory], axis: int, frames: Frames, final: Frames
    ) -> Trajectory:
        def joined(name: str) -> Any:
            arrays = [getattr(piece, name) for piece in pieces]
            return None if any(array is None for array in arrays) else np.concatenate(arrays, axis)

        def reported(piece: Trajectory, key: str) -> np.ndarray:
            return piece.info[key] if key in piece.info else np.full(piece.terminated.shape, np.nan)

        keys = dict.fromkeys(key for piece in pieces for key in piece.info)
        info = {key: np.concatenate([reported(p, key) for p in pieces], axis) for key in keys}
        steps = map(joined, ("actions", "terminated", "truncated"))
        return cls(frames, *steps, final, joined("rewards"), info, joined("idle"))  # type: ignore[call-arg]
