"""Whether a run's networks are worth sending to a card. Needs no TensorFlow."""

from __future__ import annotations

from rlhp.config import OBJECTS, Config, like
from rlhp.config.presets import REPLAYING
from rlhp.core.specs import EnvSpec
from rlhp.nn.objects import FEATURES

# Products in one pass of a batch through a network's dense layers. A card takes about the same time over
# any smaller update, and docs/benchmarks.md shows a CPU ahead at 2.4 million and behind at 18 million.
LEAST_PRODUCTS = 8_000_000
ON_POLICY_UNITS = 64


def _convolves(config: Config, spec: EnvSpec) -> bool:
    has_network = config.learns_reward and like(config.reward_model) != OBJECTS
    return has_network or (config.trains_policy and config.convolves(spec))


def is_small(spec: EnvSpec, config: Config | None = None) -> bool:
    """Whether a CPU is the faster. Give the `config` only if a policy is to be trained with it."""
    if spec.image_shape and (config is None or _convolves(config, spec)):
        return False
    if config is None or not config.trains_policy:
        return True
    units, batch = ON_POLICY_UNITS, config.n_envs * config.n_steps
    if like(config.algo) in REPLAYING:
        units, batch = config.hidden_units, config.batch_size
    elif like(config.algo) == "ppo":
        batch //= config.ppo_minibatches
    inputs = spec.stack * (spec.vector_size + FEATURES * bool(spec.image_shape))
    return batch * units * (inputs + units) < LEAST_PRODUCTS
