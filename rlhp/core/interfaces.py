"""The seams between the parts: what learns, and what rewards."""

from __future__ import annotations

import abc
from typing import Sequence

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.specs import Frames
from rlhp.core.trajectory import Trajectory, Transitions


class RewardModel(abc.ABC):
    """A pure function. `version` changes whenever its answers do, and its scale is part of it."""

    version: int

    @abc.abstractmethod
    def __call__(self, steps: Transitions) -> np.ndarray:
        """`[runs, steps]` rewards, for transitions with those leading axes."""


class Agent(abc.ABC):
    """A policy and its way of learning. The actor calls `explore` for each step of a rollout, then
    `observe` with the whole of it, then `learn`."""

    replays = False  # if it does, a resumed run shows it its old experience again

    @abc.abstractmethod
    def act(self, observations: Frames) -> np.ndarray:
        """The policy's own action for each of `[envs, stack, ...]`."""

    @abc.abstractmethod
    def explore(self, observations: Frames, exploration: float = 0.0) -> np.ndarray:
        """As `act`, in a rollout to learn from. From 0 to 1, `exploration` says how
        much it should keep to random actions for many steps, beyond its own noise."""

    @abc.abstractmethod
    def observe(self, trajectory: Trajectory) -> None:
        """Take in steps, with the rewards to learn from, unless `learn` will be given those.

        They may be another's, such as random play.
        """

    @abc.abstractmethod
    def learn(self, rate: float, reward: Sequence[RewardModel] = ()) -> dict[str, float]:
        """Improve the policy; return figures for the curves. One that `replays` adds the terms of
        `reward` to an old step's own, whenever it draws that step."""

    @abc.abstractmethod
    def imitate(self, demonstrations: Sequence[Trajectory], batches: int, rate: float) -> None:
        """Make the demonstrated actions more likely."""

    @abc.abstractmethod
    def state(self) -> Arrays:
        """The weights and the optimiser's state: what is needed to train on."""

    @abc.abstractmethod
    def load(self, arrays: Arrays) -> None:
        """Set every weight, and whatever part of the optimiser's state `arrays` has."""

    @abc.abstractmethod
    def close(self) -> None: ...
