"""The members of a linear reward: draws of its weights from their posterior."""

from __future__ import annotations

import copy
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.memory import Memory, Recall
from rlhp.core.specs import ActionSpec, EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.reward.given import Given
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.model import GivenPart, Predictors
from rlhp.reward.scale import Scale
from rlhp.system.errors import UsageError

NUMBERS_AT_ONCE = 30_000  # of observations; their terms then stay in the processor's cache


def steps_of(action: ActionSpec, transitions: Transitions, memory: Memory | None = None) -> Steps:
    """`[runs, steps]` transitions, one run after another."""
    observations, actions, results, terminated = transitions
    count = terminated.size
    done = action.as_columns(actions.reshape(count, *action.shape))
    nothing = past = done[:, :0]
    before, after = (
        x["vector"][:, :, -1].reshape(count, -1) if "vector" in x else nothing
        for x in (observations, results)
    )
    if memory:
        past = memory.contrasts(observations["memory"].reshape(count, -1), done, after)
    picks, numbers = np.split(done, [sum(action.choices)], 1)
    ends = terminated.reshape(count, 1).astype(np.float32)
    return Steps(before, picks, numbers, after, ends, nothing, past, nothing, nothing, nothing)


def joined(pieces: Iterable[Steps]) -> Steps:
    return Steps(*map(np.concatenate, zip(*pieces)))


def in_parts(steps: Steps) -> Iterator[Steps]:
    count, features = steps.before.shape
    size = NUMBERS_AT_ONCE // (features + 10) + 1
    return (Steps(*(array[at : at + size] for array in steps)) for at in range(0, count, size))


class LinearPredictors(Predictors):
    def __init__(self, spec: EnvSpec, terms: str | None = None, base: str | None = None) -> None:
        self.given = Given(spec, terms, base)
        self._action, self.memory = spec.action, Memory(spec) if spec.memory else None

    def load(self, arrays: Arrays) -> None:
        self.basis, self.members = Basis(Bundle({}, arrays).group("basis")), arrays["members"]
        fitted = self.basis.names
        if fitted != self.given.names:
            raise UsageError(
                f"The reward was fitted to the terms {', '.join(fitted)}, and their function now gives "
                f"{', '.join(self.given.names)}. Put it back, or start a new run, with --load_prefs_dir "
                "to keep the labels."
            )
        self.recalled = [Recall(*pair) for pair in arrays["recalled"].tolist()]

    def of_steps(self, steps: Steps) -> np.ndarray:
        """`[members, steps]`."""
        basis, (of_step, of_ending, of_products, going_on) = (
            self.basis,
            self.basis.split(self.members),
        )
        rewards = np.concatenate(
            [
                basis.of_any_step(x) @ of_step + basis.of_products(x) @ of_products
                for x in in_parts(steps)
            ]
        )
        ends = steps.ends[:, 0] > 0
        if ends.any():
            rewards[ends] += self.basis.of_ending(steps.after[ends]) @ of_ending
        return (rewards + going_on).T

    def read(self, steps: Transitions) -> Steps:
        own = steps_of(self._action, steps, self.memory)
        return own._replace(terms=self.given.terms(steps), base=self.given.base(steps))

    def rewards(self, steps: Transitions) -> np.ndarray:
        return self.of_steps(self.read(steps)).reshape(-1, *steps.shape)

    def clip_rewards(self, clips: Sequence[Clip]) -> np.ndarray:
        return self.of_steps(joined(self.read(x.trajectory.transitions()) for x in clips))

    def given_parts(self, steps: Transitions) -> list[GivenPart]:
        if not (self.given.names or len(self.basis.base_terms)):
            return []
        read, weights = self.read(steps), self.basis.split(self.members)[0]
        values = np.hstack([read.terms, read.base]).T
        terms = np.vstack([self.basis.of_any_step(x)[:, -len(values) :] for x in in_parts(read)])
        rewards = map(np.outer, weights[-len(values) :], terms.T)
        return [*map(GivenPart, [*self.given.names, None], values, rewards)]

    def mean_reward(self, scale: Scale) -> Callable[[Transitions], np.ndarray]:
        """The members' scaled mean is itself a linear reward, and far less work than all of them."""
        mean, offset = copy.copy(self), np.float32(scale.offsets.mean())
        mean.members = (scale.gains @ self.members / len(scale.gains)).astype(np.float32)[None]
        return lambda steps: mean.rewards(steps)[0] + offset
