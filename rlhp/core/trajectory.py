"""What happened in one or more environments over some steps."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rlhp.core.specs import Frames, join, select


class Transitions(NamedTuple):
    """All that a reward may depend on. The leading axes are alike; observations are stacks."""

    observations: Frames
    actions: np.ndarray
    next_observations: Frames
    terminated: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.terminated.shape


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`frames` is `[runs, steps + stack, ...]`: action t was taken on frames t to t + stack - 1.

    A run goes on across an episode's end, so the frame after one is the next episode's first.
    `final` holds the frames that episodes really ended on, `[ends, ...]`, run by run. The rest is
    `[runs, steps, ...]`. `rewards` are None where there are none, or where they must not be known.
    `success` is what the environment reported of that, 1, 0 or NaN. It is for figures, and no clip has it.
    """

    frames: Frames
    actions: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    final: Frames
    rewards: np.ndarray | None = None
    success: np.ndarray | None = None

    def __post_init__(self) -> None:
        shape = self.actions.shape[:2]
        for array in (self.terminated, self.truncated, self.rewards):
            if array is not None and array.shape != shape:
                raise ValueError("A trajectory needs as many rewards and ends as it has actions.")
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
        cls, frames: Frames, actions: np.ndarray, rewards: Any, terminated: bool, truncated: bool
    ) -> Trajectory:
        """One run, from `[steps + stack, ...]` frames. Only its last step may end it."""
        is_last = np.arange(len(actions))[None] == len(actions) - 1
        ends = is_last & terminated, is_last & truncated
        final = select(frames, np.s_[-1:] if terminated or truncated else np.s_[:0])
        rewards = None if rewards is None else np.asarray(rewards, np.float32).reshape(1, -1)
        return cls(select(frames, None), actions[None], *ends, final, rewards)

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
        return dataclasses.replace(self, rewards=rewards, success=None)

    def endless(self) -> Trajectory:
        """As if each termination had led on to the next episode's start, as in Christiano et al. 2017."""
        final = select(self.final, self.truncated[self.ends])
        return dataclasses.replace(self, terminated=np.zeros_like(self.terminated), final=final)

    def cut(self, run: int, start: int, stop: int) -> Trajectory:
        """A copy of some steps of one run."""
        at, inside = np.s_[run : run + 1, start:stop], np.zeros_like(self.terminated)
        inside[at] = True
        return Trajectory(
            {k: x[run : run + 1, start : stop + self.stack].copy() for k, x in self.frames.items()},
            self.actions[at].copy(),
            self.terminated[at].copy(),
            self.truncated[at].copy(),
            select(self.final, inside[self.ends]),
            None if self.rewards is None else self.rewards[at].copy(),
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

        steps = map(joined, ("actions", "terminated", "truncated"))
        return cls(frames, *steps, final, joined("rewards"), joined("success"))  # type: ignore[call-arg]
