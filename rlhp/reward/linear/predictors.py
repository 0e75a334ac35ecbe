"""The members of a linear reward: draws of its weights from their posterior."""

from __future__ import annotations

import copy
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import ActionSpec, EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.model import Predictors
from rlhp.reward.scale import Scale

NUMBERS_AT_ONCE = 30_000  # of observations; their terms then stay in the processor's cache


def steps_of(action: ActionSpec, transitions: Transitions) -> Steps:
    """`[runs, steps]` transitions, one run after another."""
    observations, actions, results, terminated = transitions
    count = terminated.size
    picks, numbers = action.split(actions.reshape(count, *action.shape))
    nothing = numbers[:, :0]
    before, after = (
        x["vector"][:, :, -1].reshape(count, -1) if "vector" in x else nothing
        for x in (observations, results)
    )
    return Steps(
        before,
        np.concatenate([nothing, *picks], 1),
        # Environments clip bounded numbers, so the excess cannot matter to the reward.
        numbers if action.unbounded else numbers.clip(-1, 1),
        after,
        terminated.reshape(count, 1).astype(np.float32),
        nothing,
    )


def joined(pieces: Iterable[Steps]) -> Steps:
    return Steps(*map(np.concatenate, zip(*pieces)))


def in_parts(steps: Steps) -> Iterator[Steps]:
    count, features = steps.before.shape
    size = NUMBERS_AT_ONCE // (features + 10) + 1
    return (Steps(*(array[at : at + size] for array in steps)) for at in range(0, count, size))


class LinearPredictors(Predictors):
    def __init__(self, spec: EnvSpec) -> None:
        self._action = spec.action

    def load(self, arrays: Arrays) -> None:
        self.basis, self.members = Basis(Bundle({}, arrays).group("basis")), arrays["members"]

    def of_steps(self, steps: Steps) -> np.ndarray:
        """`[members, steps]`."""
        of_step, of_ending, going_on = self.basis.split(self.members)
        rewards = np.concatenate([self.basis.of_any_step(x) @ of_step for x in in_parts(steps)])
        ends = steps.ends[:, 0] > 0
        if ends.any():
            rewards[ends] += self.basis.of_ending(steps.after[ends]) @ of_ending
        return (rewards + going_on).T

    def read(self, steps: Transitions) -> Steps:
        return steps_of(self._action, steps)

    def rewards(self, steps: Transitions) -> np.ndarray:
        return self.of_steps(self.read(steps)).reshape(-1, *steps.shape)

    def clip_rewards(self, clips: Sequence[Clip]) -> np.ndarray:
        return self.of_steps(joined(self.read(x.trajectory.transitions()) for x in clips))

    def mean_reward(self, scale: Scale) -> Callable[[Transitions], np.ndarray]:
        """The members' scaled mean is itself a linear reward, and far less work than all of them."""
        mean, offset = copy.copy(self), np.float32(scale.offsets.mean())
        mean.members = (scale.gains @ self.members / len(scale.gains)).astype(np.float32)[None]
        return lambda steps: mean.rewards(steps)[0] + offset
