"""One version of the learned reward: as data that travels, and as a function."""

from __future__ import annotations

import abc
import dataclasses
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from rlhp.config import ARCHITECTURE, NETWORK, RewardSettings, like
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.interfaces import RewardModel
from rlhp.core.memory import Recall
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.reward.scale import Scale

STEPS_AT_ONCE = 20_000  # a clip may be a whole episode, so their number says nothing of memory


@dataclass(frozen=True)
class Architecture:
    """What a checkpoint's weights mean. `ARCHITECTURE` names the fields that are settings.

    Unless it `knows_endings`, the reward is meant for a learner that never sees an episode
    terminate, as in the paper. The last five fields differ only in networks of older formats.
    """

    reward_model: str
    n_preds: int
    batchnorm: bool
    center_frames: bool
    knows_endings: bool
    terms: str | None = None
    base_reward: str | None = None
    reward_torso: str = "paper"
    dead_zone: float = 0.0
    sees_result: bool = True
    reward_tanh: bool = False
    progress_gain: float = 0.0

    @classmethod
    def of(cls, settings: RewardSettings, spec: EnvSpec) -> Architecture:
        is_the_papers = spec.image_shape and like(settings.reward_model) == NETWORK
        named = {name: getattr(settings, name) for name in ARCHITECTURE}
        return cls(**named, knows_endings=not is_the_papers)

    @classmethod
    def settings_in(cls, checkpoint: Bundle) -> dict[str, Any]:
        stored = cls(**checkpoint.meta["architecture"])
        return {name: getattr(stored, name) for name in ARCHITECTURE}


class GivenPart(NamedTuple):
    """One of the user's terms or, without a `name`, their base reward. It has these `values`, `[steps]`,
    for which the members give these raw `rewards`, `[members, steps]`."""

    name: str | None
    values: np.ndarray
    rewards: np.ndarray


class Predictors(abc.ABC):
    """Several plausible rewards, the members. They differ where the labels have not decided."""

    recalled: Sequence[Recall] = ()  # what they rest on of the memory, the surest first

    @abc.abstractmethod
    def load(self, arrays: Arrays) -> None: ...

    @abc.abstractmethod
    def rewards(self, steps: Transitions) -> np.ndarray:
        """Each member's raw rewards, `[members, runs, steps]`, for `[runs, steps]` transitions."""

    def clip_rewards(self, clips: Sequence[Clip]) -> np.ndarray:
        """`[members, steps]`: the raw rewards of all the clips' steps, one clip after another."""
        return np.hstack([self.rewards(clip.trajectory.transitions())[:, 0] for clip in clips])

    def clip_returns(self, clips: Sequence[Clip]) -> np.ndarray:
        """Each member's summed raw reward for each clip, `[members, clips]`."""
        starts = np.cumsum([0, *map(len, clips[:-1])])
        batches, sums = starts // STEPS_AT_ONCE, []
        for places in (np.flatnonzero(batches == number) for number in np.unique(batches)):
            rewards = self.clip_rewards([clips[at] for at in places])
            sums.append(np.add.reduceat(rewards, starts[places] - starts[places[0]], axis=1))
        return np.hstack(sums)

    def given_parts(self, steps: Transitions) -> list[GivenPart]:
        """Those that rest on what the user gave."""
        return []

    def mean_reward(self, scale: Scale) -> Callable[[Transitions], np.ndarray]:
        """The mean of the scaled members, as they are loaded now."""
        return lambda steps: scale(self.rewards(steps)).mean(axis=0)

    def close(self) -> None:  # noqa: B027
        """Release what it holds on a device."""


@dataclass(frozen=True)
class RewardVersion:
    number: int
    architecture: Architecture
    weights: Arrays
    scale: Scale

    @property
    def members(self) -> int:
        return len(self.scale.gains)

    @classmethod
    def stored_in(cls, checkpoint: Bundle, scale: Scale) -> RewardVersion:
        meta = checkpoint.meta
        return cls(meta["batches"], Architecture(**meta["architecture"]), checkpoint.arrays, scale)

    def as_checkpoint(self, spec: EnvSpec, std: float) -> Bundle:
        meta = {"architecture": dataclasses.asdict(self.architecture), "batches": self.number}
        checkpoint = Bundle({**meta, "spec": vars(spec), "reward_std": std}, dict(self.weights))
        checkpoint.put("scale", vars(self.scale))
        return checkpoint


class LearnedReward(RewardModel):
    """It takes the ensemble over: whatever model had that before is no longer valid."""

    def __init__(self, ensemble: Predictors, version: RewardVersion) -> None:
        ensemble.load(version.weights)
        self.ensemble, self.scale, self.version = ensemble, version.scale, version.number
        self.recalled = ensemble.recalled
        self.architecture, self._mean = version.architecture, ensemble.mean_reward(version.scale)

    def members(self, steps: Transitions) -> np.ndarray:
        """`[members, runs, steps]`; the reward is their mean."""
        return self.scale(self.ensemble.rewards(steps))

    def __call__(self, steps: Transitions) -> np.ndarray:
        return self._mean(steps)
