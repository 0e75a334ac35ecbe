"""Each `--reward_model`."""

from __future__ import annotations

from typing import Any

from rlhp.config import ENCODER, LINEAR, NETWORK, OBJECTS, RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.encoded.trainer import EncodedTrainer
from rlhp.reward.images.trainer import ImageTrainer
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.model import Architecture, LearnedReward, Predictors, RewardVersion
from rlhp.reward.network.trainer import NetworkTrainer
from rlhp.reward.trainer import RewardTrainer
from rlhp.system import user_code

TRAINERS: dict[str, type[RewardTrainer]] = {
    LINEAR: LinearTrainer,
    OBJECTS: ImageTrainer,
    ENCODER: EncodedTrainer,
    NETWORK: NetworkTrainer,
}


def trainer_named(name: str) -> type[RewardTrainer]:
    return TRAINERS.get(name) or user_code.find_class(name, RewardTrainer)


def make_trainer(
    store: LabelStore,
    settings: RewardSettings,
    saved: Bundle | None = None,
    seed: int = 0,
    device: Any = "cpu",
    debug: bool = False,
) -> RewardTrainer:
    """It carries on from the `saved` checkpoint."""
    return trainer_named(settings.reward_model)(store, settings, saved, seed, device, debug)


def make_predictors(spec: EnvSpec, architecture: Architecture, device: Any = "cpu") -> Predictors:
    return trainer_named(architecture.reward_model).predictors(spec, architecture, device)


class RewardLoader:
    """Turns one version after another into a function, and builds their predictors only once."""

    def __init__(self, spec: EnvSpec, device: Any = "cpu") -> None:
        self._spec, self._device = spec, device
        self._built: dict[Architecture, Predictors] = {}

    def __call__(self, version: RewardVersion) -> LearnedReward:
        shape = version.architecture
        if shape not in self._built:
            self._built[shape] = make_predictors(self._spec, shape, self._device)
        return LearnedReward(self._built[shape], version)

    def close(self) -> None:
        for ensemble in self._built.values():
            ensemble.close()
