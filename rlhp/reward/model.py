"""One version of the learned reward: as data that travels, and as a function."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import Frames
from rlhp.reward.ensemble import Ensemble
from rlhp.reward.scale import Scale


@dataclass(frozen=True)
class RewardVersion:
    number: int
    weights: Arrays
    scale: Scale


class LearnedReward(RewardModel):
    """It takes the ensemble over: whatever model had that before is no longer valid."""

    def __init__(self, ensemble: Ensemble, version: RewardVersion) -> None:
        ensemble.load(version.weights)
        self.ensemble, self.scale, self.version = ensemble, version.scale, version.number

    def members(
        self, observations: Frames, actions: np.ndarray, next_observations: Frames
    ) -> np.ndarray:
        """`[members, runs, steps]`; the reward is their mean."""
        return self.scale(self.ensemble.rewards(observations, actions, next_observations))

    def __call__(
        self, observations: Frames, actions: np.ndarray, next_observations: Frames
    ) -> np.ndarray:
        return self.members(observations, actions, next_observations).mean(axis=0)
