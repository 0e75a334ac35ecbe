"""The seams between the parts: what learns, and what rewards."""

from __future__ import annotations

import abc
from typing import Sequence

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.specs import Frames
from rlhp.core.trajectory import Trajectory


class RewardModel(abc.ABC):
    """A pure function. `version` changes whenever its answers do, and its scale is part of it."""

    version: int

    @abc.abstractmethod
    def __call__(
        self, observations: Frames, actions: np.ndarray, next_observations: Frames
    ) -> np.ndarray:
        """`[runs, steps]` rewards for `Transitions` with those leading axes."""


class Agent(abc.ABC):
    """A policy and its way of learning. The actor calls `act` for each step of a rollout, then
    `observe` with the whole of it, then `learn`."""

    replays = False  # if it does, a resumed run shows it its old experience again
    holds = False  # set to ask that it keep to its random choices for many steps

    @abc.abstractmethod
    def act(self, observations: Frames) -> np.ndarray:
        """An action for each of `[envs, stack, ...]`."""

    @abc.abstractmethod
    def observe(self, trajectory: Trajectory) -> None:
        """Take in steps, with the rewards to learn from if those are known yet.

        They may be another's, such as random play.
        """

    @abc.abstractmethod
    def learn(self, rate: float, reward: RewardModel | None = None) -> dict[str, float]:
        """Improve the policy; return figures for the curves. `reward` can relabel old steps."""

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
