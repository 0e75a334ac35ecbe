"""Describe the spaces of gym or Gymnasium as lists of their parts."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.config.declaring import suggestion
from rlhp.core.specs import EnvSpec
from rlhp.envs.spaces.actions import Actions
from rlhp.envs.spaces.observations import SIDE, Leaf, Observations
from rlhp.envs.spaces.parts import (
    Part,
    name_of,
)
from rlhp.system.errors import UsageError

_LEAVES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")


def _kind(space: Any) -> str | None:
    """By the class's name, so that neither library has to be imported."""
    names = [base.__name__ for base in type(space).__mro__]
    return next((name for name in names if name in (*_LEAVES, "Dict", "Tuple")), None)


def _parts(space: Any, what: str, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    """`path` leads to a part through dictionaries and tuples, which `nest` tells apart."""
    kind = _kind(space)
    if kind in ("Dict", "Tuple"):
        inner = sorted(space.spaces.items()) if kind == "Dict" else enumerate(space.spaces)
        for key, child in inner:
            for part in _parts(child, what, (*path, key)):
                yield {**part, "nest": [kind, *part["nest"]]}
        return
    if kind is None:
        has_key = what == "observation" and path and isinstance(path[0], str)
        way_out = f" Leave {path[0]!r} out with --observation_keys." if has_key else ""
        raise UsageError(
            f"The {name_of(what, path)} space {space} is not supported. Use Box, Discrete, "
            f"MultiDiscrete or MultiBinary, alone or in a Dict or Tuple.{way_out}"
        )
    part = {"path": list(path), "nest": [], "kind": kind, "shape": [int(n) for n in space.shape]}
    part["dtype"] = np.dtype(space.dtype).name
    if kind != "Box":
        sizes = space.n if kind == "Discrete" else getattr(space, "nvec", np.full(space.shape, 2))
        first = np.broadcast_to(getattr(space, "start", 0), np.shape(sizes))
        yield {**part, "sizes": np.ravel(sizes).tolist(), "first": np.ravel(first).tolist()}
    elif what == "action":
        yield {**part, "low": _finite(space.low), "high": _finite(space.high)}
    else:
        part.update(low=_finite(space.low.min()), high=_finite(space.high.max()))
        if len(space.shape) == 4 and min(space.shape[1:]) <= 4:  # a stack of images
            part["is_image"] = Leaf({**part, "shape": part["shape"][1:]}, SIDE).is_image
        leaf = Leaf(part, SIDE)
        if leaf.is_image:
            lows, highs = (leaf.by_channel(np.asarray(x)) for x in (space.low, space.high))
            ends = lows.min(axis=(0, 2, 3)).tolist(), highs.max(axis=(0, 2, 3)).tolist()
            part["levels"] = [[float(low), float(high)] for low, high in zip(*ends)]
        yield part


def _finite(bounds: Any) -> list[float | None]:
    """JSON has no infinity. The largest float32 is a usual way to write it."""
    return [float(bound) if abs(float(bound)) < 1e38 else None for bound in np.ravel(bounds)]


def describe(observation_space: Any, action_space: Any, keys: Sequence[str] = ()) -> dict[str, Any]:
    """`keys` are the parts of a Dict observation to use."""
    if not keys:
        observation = list(_parts(observation_space, "observation"))
    elif _kind(observation_space) != "Dict":
        raise UsageError(f"--observation_keys needs a Dict observation, not {observation_space}.")
    else:
        known, observation = observation_space.spaces, []
        for key in sorted(set(keys)):
            if key not in known:
                raise UsageError(
                    f"The observation has no part {key!r}: it has {', '.join(map(str, known))}."
                    + suggestion(key, map(str, known))
                )
            observation += _parts(known[key], "observation", (key,))
    return {
        "observation": observation,
        "action": list(_parts(action_space, "action")),
        "keys": list(keys),
    }


def spec_of(name: str, kind: str, spaces: dict[str, Any], **more: Any) -> EnvSpec:
    observations, action = Observations(spaces["observation"]), Actions(spaces["action"]).spec
    return EnvSpec(
        name,
        kind,
        action.width,
        observations.image_shape,
        observations.vector_size,
        continuous=bool(action.reals) and not action.choices,
        choices=action.choices if action.shape else (),
        unbounded=action.unbounded,
        spaces=spaces,
        **more,
    )
