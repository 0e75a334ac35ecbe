"""Load what a run has learned. TensorFlow must have been started."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rlhp.agents.learners import policy_named
from rlhp.agents.policy import Policy
from rlhp.config import AgentSettings, Config
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_predictors
from rlhp.reward.model import Architecture, LearnedReward, RewardVersion
from rlhp.reward.scale import Scale
from rlhp.run import checkpoints
from rlhp.run import folder as folders
from rlhp.system.errors import UsageError

CALIBRATION_CLIPS = 64


def new_policy(config: Config, spec: EnvSpec, device: Any, seed: int = 0) -> Policy:
    return policy_named(config.algo)(
        spec, config.section(AgentSettings), device, seed, explores=False
    )


def load_policy(
    folder: Path, device: Any, seed: int = 0, found: EnvSpec | None = None
) -> tuple[Policy, int]:
    """The policy, and the step at which it was saved. The environment as it is `found` now may have
    gained or lost its masks."""
    checkpoint = checkpoints.load(folder, checkpoints.POLICY)
    config, spec = folders.read_config(folder)
    policy = new_policy(config, found or spec, device, seed)
    policy.load(checkpoint.group("policy"))
    return policy, checkpoint.meta["step"]


def load_reward(folder: Path, device: Any, checkpoint: Bundle | None = None) -> LearnedReward:
    """From the run's newest checkpoint, unless one is given."""
    config, spec = folders.read_config(folder)
    checkpoint = checkpoint or checkpoints.load(folder, checkpoints.REWARD)
    ensemble = make_predictors(spec, Architecture(**checkpoint.meta["architecture"]), device)
    scale = Scale.stored_in(checkpoint, config.reward_std)
    if scale is None:
        with LabelStore(folder, read_only=True) as store:
            clips = [*map(store.clip, store.typical_clips(CALIBRATION_CLIPS))]
        if not clips:
            raise UsageError(f"{folder} has neither a policy nor clips to scale its reward by.")
        ensemble.load(checkpoint.arrays)
        scale = Scale.measured(ensemble.clip_rewards(clips), config.reward_std, centred=True)
    return LearnedReward(ensemble, RewardVersion.stored_in(checkpoint, scale))
