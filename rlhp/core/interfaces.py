"""The seams between the parts: what learns, and what rewards."""

from __future__ import annotations

import abc
from typing import Any, Sequence

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.memory import Recall
from rlhp.core.parts import Part
from rlhp.core.specs import ActionSpec, EnvSpec, Frames
from rlhp.core.trajectory import Trajectory, Transitions
from rlhp.system.errors import UsageError


class RewardModel(abc.ABC):
    """A pure function. `version` changes whenever its answers do, and its scale is part of it."""

    version: int
    recalled: Sequence[Recall] = ()  # what it rests on of the memory, the surest first
    reads_images = True  # or else a replay may leave them out

    @abc.abstractmethod
    def __call__(self, steps: Transitions) -> np.ndarray:
        """`[runs, steps]` rewards, for transitions with those leading axes."""


class Learner(Part, abc.ABC):
    """A policy and its way of learning. The actor calls `explore` for each step of a rollout, then
    `observe` with the whole of it, then `learn`.

    Its settings' defaults are those of the built-in learner that it is `like`. `seed` decides its
    first weights, and `rng` all that it draws later. Unless it `explores`, it is only scored or filmed.
    """

    like = "ppo"
    replays = False  # if it does, a resumed run shows it its old experience again
    actions = "any action"  # what it `takes`, in words

    def __init__(
        self,
        spec: EnvSpec,
        settings: Any,
        device: Any = "cpu",
        seed: int = 0,
        debug: bool = False,
        imitates: bool = False,
        explores: bool = True,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.spec, self.settings, self.device, self.explores = spec, settings, device, explores
        self.rng = rng or np.random.default_rng(seed)

    @classmethod
    def takes(cls, action: ActionSpec) -> bool:
        return True

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if not cls.takes(spec.action):
            raise UsageError(
                f"--algo {settings.algo} takes {cls.actions}, not {spec.action}. Use --algo ppo."
            )
        if settings.demos and cls.imitate is Learner.imitate:
            raise UsageError(f"--algo {settings.algo} has no `imitate`, which --demos needs.")

    @abc.abstractmethod
    def act(self, observations: Frames) -> np.ndarray:
        """The policy's own action for each of `[envs, stack, ...]`. If they have a "mask", it picks
        only among the options that the newest one marks."""

    def likeliest(self, observations: Frames) -> np.ndarray:
        """As `act`, without any draw."""
        return self.act(observations)

    def explore(self, observations: Frames, exploration: float = 0.0) -> np.ndarray:
        """As `act`, in a rollout to learn from. From 0 to 1, `exploration` says how much it should
        keep to random actions for many steps, beyond its own noise."""
        return self.act(observations)

    @abc.abstractmethod
    def observe(self, trajectory: Trajectory) -> None:
        """Take in steps, with the rewards to learn from, unless `learn` will be given those.

        They may be another's, such as random play, and then have no rewards.
        """

    @abc.abstractmethod
    def learn(self, rate: float, reward: Sequence[RewardModel] = ()) -> dict[str, float]:
        """Improve the policy; return figures for the curves. One that `replays` adds the terms of
        `reward` to an old step's own, whenever it draws that step."""

    def whereabouts(self, frames: Frames) -> np.ndarray | None:
        """The numbers by which a frame counts as novel, `[..., features]`, if it has such."""
        return None if self.spec.image_shape else frames["vector"]

    def follow(self, gamma: float, recalled: Sequence[Recall]) -> None:
        """Before each round: the discount to use, and what matters of the memory."""

    def imitate(self, demonstrations: Sequence[Trajectory], batches: int, rate: float) -> None:
        """Make the demonstrated actions more likely."""
        raise NotImplementedError

    @abc.abstractmethod
    def state(self) -> Arrays:
        """The weights and the optimiser's state: what is needed to train on."""

    @abc.abstractmethod
    def load(self, arrays: Arrays) -> None:
        """Set every weight, and whatever part of the optimiser's state `arrays` has."""

    def close(self) -> None:
        """Release threads and devices."""
