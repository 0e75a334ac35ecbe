"""Any Gymnasium or old gym environment, and Gymnasium's vector environments."""

from __future__ import annotations

from typing import Any, Sequence

from rlhp.core.specs import EnvSpec
from rlhp.envs.gyms import registry
from rlhp.envs.gyms.simulator import KIND, Generators, prepare_to_render
from rlhp.envs.gyms.single import GymEnv
from rlhp.envs.gyms.vector import GymVector, is_vector

__all__ = ["KIND", "start"]


def start(
    name: str,
    factory: Any,
    kwargs: dict[str, Any],
    keys: Sequence[str],
    like: EnvSpec | None,
    pictures: bool,
    seed: int,
) -> GymEnv | GymVector:
    """`like` says how its observations and actions are to be read."""
    if pictures or like is None or like.image_shape:  # it may draw what it observes
        prepare_to_render()
    generators = Generators(seed)
    with generators:
        env = registry.make(name, factory, kwargs, pictures)
    kind = GymVector if is_vector(env) else GymEnv
    return kind(env, name, kwargs, keys, like, generators)
