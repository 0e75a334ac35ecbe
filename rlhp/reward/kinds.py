"""Each `--reward_model`, with its predictors and its trainer. Only the linear one needs no TensorFlow."""

from __future__ import annotations

from typing import Any

from rlhp.config import ENCODER, LINEAR, RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.linear.predictors import LinearPredictors
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.model import Architecture, LearnedReward, Predictors, RewardVersion
from rlhp.reward.trainer import RewardTrainer


def make_trainer(
    store: LabelStore,
    settings: RewardSettings,
    saved: Bundle | None = None,
    seed: int = 0,
    device: Any = "cpu",
    debug: bool = False,
) -> RewardTrainer:
    """It carries on from the `saved` checkpoint."""
    if settings.reward_model == LINEAR:
        return LinearTrainer(store, settings, saved, seed)
    if settings.reward_model == ENCODER:
        from rlhp.reward.encoded.trainer import EncodedTrainer

        return EncodedTrainer(store, settings, saved, seed, device)
    from rlhp.reward.network.trainer import NetworkTrainer

    return NetworkTrainer(store, settings, saved, seed, device, debug)


def make_predictors(spec: EnvSpec, architecture: Architecture, device: Any = "cpu") -> Predictors:
    if architecture.reward_model == LINEAR:
        return LinearPredictors(spec)
    if architecture.reward_model == ENCODER:
        from rlhp.reward.encoded.encoder import Encoder
        from rlhp.reward.encoded.predictors import EncodedPredictors

        return EncodedPredictors(spec, Encoder(spec, device))
    from rlhp.reward.network.ensemble import Ensemble

    return Ensemble(spec, architecture, device)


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
