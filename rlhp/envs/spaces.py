"""Translate between an environment's own observations and actions and those of the networks.

A space is first described as plain data, a list of its parts. A run stores that, so the translation
needs neither the environment nor its library. The libraries' own `flatten` cannot serve: gym's and
Gymnasium's give different features, and a run must read alike on both runtimes.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, Iterator, Sequence

import numpy as np
from PIL import Image

from rlhp.config.declaring import suggestion
from rlhp.core.specs import DTYPES, ActionSpec, EnvSpec, Frames
from rlhp.envs import exposure, nested
from rlhp.media import levels
from rlhp.system.errors import RunError, UsageError

Part = Dict[str, Any]
SIDE = 84
MIN_IMAGE_SIDE = 32  # smaller grids are better read cell by cell
MAX_VECTOR = MAX_ACTION_WIDTH = 100_000
MAX_JOINT_CHOICES = 64  # up to so many combinations of discrete parts make a single choice
LARGEST_NUMBER = 1e19  # the square of a larger one is no float32
_LEAVES = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")


class Misfit(RunError):
    """A value has another type or shape than its space."""


def _kind(space: Any) -> str | None:
    """By the class's name, so that neither library has to be imported."""
    names = [base.__name__ for base in type(space).__mro__]
    return next((name for name in names if name in (*_LEAVES, "Dict", "Tuple")), None)


def _name(what: str, path: Sequence[Any]) -> str:
    return what + "".join(f"[{key!r}]" for key in path)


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
            f"The {_name(what, path)} space {space} is not supported. Use Box, Discrete, "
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


def _inside(value: Any, path: Sequence[Any], what: str) -> np.ndarray:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        raise RunError(f"The space declares an {_name(what, path)}, but there is none.") from None
    return np.asarray(value)


def _indices(values: np.ndarray, part: Part, what: str) -> np.ndarray:
    """Of a batch, `[rows, choices]`."""
    index = values.reshape(len(values), -1).astype(int) - part["first"]
    outside = ((index < 0) | (index >= part["sizes"])).any(axis=1)
    if outside.any():
        raise RunError(
            f"The {_name(what, part['path'])} is {values[outside][0]}, which is outside its space: "
            f"that has {' x '.join(map(str, part['sizes']))} values, from {part['first'][0]}."
        )
    return index


def require_numbers(values: np.ndarray, name: str) -> None:
    """Of a batch. With several rows, those are taken for steps."""
    if values.dtype.kind != "f" or (np.abs(values) < np.float64(LARGEST_NUMBER)).all():
        return
    row, *place = np.argwhere(~(np.abs(values.astype(float)) < LARGEST_NUMBER))[0].tolist()
    value, step = values[(row, *place)], f" at step {row}" * (len(values) > 1)
    problem = "NaN and infinity cannot be learned from"
    if np.isfinite(value):
        problem = f"the networks' 32-bit numbers overflow from {LARGEST_NUMBER:g} on"
    raise RunError(f"The {name}{place or ''} is {value:g}{step}, and {problem}.")


def shrink_planes(planes: np.ndarray, side: int) -> np.ndarray:
    """`[channels, height, width]` bytes as `[side, side, channels]`."""
    return np.dstack(
        [np.asarray(Image.fromarray(p).resize((side, side), Image.Resampling.BOX)) for p in planes]
    )


def image_layout(shape: Sequence[int]) -> tuple[bool, tuple[int, ...]]:
    """Of an image or a stack of them: whether its channels come first, and its height and width."""
    one = tuple(shape[-3:])
    channels_first = len(one) == 3 and one[0] < min(one[1:])
    return channels_first, one[1:] if channels_first else one[:2]


class Leaf:
    """One array or number of an observation. With `any_size`, an image's sides are free."""

    def __init__(self, part: Part, side: int, any_size: bool = False) -> None:
        self.part, self._side = part, side
        self.key = "/".join(map(str, part.get("path", ())))
        self.shape = shape = tuple(part["shape"])
        self.is_box = part["kind"] == "Box"
        self._whole = not self.is_box or np.dtype(part["dtype"]).kind != "f"
        self.channels_first, self.sides = image_layout(shape)
        is_grid = self.is_box and len(shape) in (2, 3) and min(self.sides) >= MIN_IMAGE_SIDE
        self.is_image = part.get("is_image", is_grid and None not in (*part["low"], *part["high"]))
        if self.is_image:
            self.size = int(np.prod(shape) // np.prod(self.sides))
            self._set_levels()
        else:
            self.size = int(np.prod(shape)) if self.is_box else sum(part["sizes"])
        self.open_shape: list[int | None] = [*shape]  # with None for an axis of any length
        if self.is_image and any_size:
            first = len(shape) - (2 if self.channels_first else min(3, len(shape)))
            self.open_shape[first : first + 2] = None, None

    def _set_levels(self) -> None:
        """`black` and `white` broadcast over an image."""
        part, channels = self.part, int(np.prod(self.shape[-3:]) // np.prod(self.sides))
        self.levels = part.get("levels") or [(part["low"][0], part["high"][0])] * channels
        self.is_as_bytes = all(tuple(ends) == levels.BYTES for ends in self.levels)
        ends = np.array(self.levels, float).T
        self.black, self.white = ends[:, :, None, None] if self.channels_first else ends
        name = _name("observation", part.get("path", ()))
        source, self._watch = part.get("levels_from"), None
        if "levels" in part and source != exposure.RECORDINGS:  # those are checked as they come in
            self._watch = exposure.Watch(name, self.levels, was_sound=source == exposure.PLAY)

    def inside(self, observation: Any) -> np.ndarray:
        return _inside(observation, self.part["path"], "observation")

    def encode(self, values: np.ndarray) -> np.ndarray:
        """A batch of this part."""
        self.check(values)
        if self.is_image:
            if self._watch:
                for value in values:
                    self._watch.see(self.by_channel(value))
            return np.array([shrink_planes(self.planes(value), self._side) for value in values])
        if self.is_box:
            return values.reshape(len(values), -1)
        sizes, one_hot = self.part["sizes"], np.zeros((len(values), self.size), np.float32)
        places = np.cumsum(sizes) - sizes + _indices(values, self.part, "observation")
        np.put_along_axis(one_hot, places, 1, axis=1)
        return one_hot

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """From `[..., size]`. An image stays as the networks see it."""
        if self.is_image:
            return encoded.copy()
        if not self.is_box:
            ends = np.cumsum(self.part["sizes"])
            picks = [one_hot.argmax(-1) for one_hot in np.split(encoded, ends[:-1], -1)]
            encoded = np.stack(picks, -1) + self.part["first"]
        return encoded.astype(self.part["dtype"]).reshape(encoded.shape[:-1] + self.shape)

    def check(self, values: np.ndarray) -> None:
        value = values[0, ...]
        fits = all(n and own in (n, None) for n, own in zip(value.shape, self.open_shape))
        if value.dtype.kind not in ("biu" if self._whole else "biuf"):
            problem = f"has type {value.dtype}, but its space declares {self.part['dtype']}"
        elif value.ndim != len(self.shape) or not fits:
            declared = str(tuple(self.open_shape)).replace("None", "any")
            problem = f"has shape {value.shape}, but its space declares {declared}"
        else:
            return require_numbers(values, _name("observation", self.part["path"]))
        raise Misfit(f"The {_name('observation', self.part['path'])} {problem}.")

    def by_channel(self, images: np.ndarray) -> np.ndarray:
        """One image, or any stack or batch of them, as `[images, channels, height, width]`."""
        if len(self.shape) == 2:
            images = images[..., None, :, :]
        elif not self.channels_first:
            images = np.moveaxis(images, -1, -3)
        return images.reshape(-1, *images.shape[-3:])

    def planes(self, value: np.ndarray) -> np.ndarray:
        """An image, or a stack of them, as `[channels, height, width]` bytes."""
        if not (self.is_as_bytes and value.dtype == np.uint8):
            value = levels.as_bytes(value, self.black, self.white)
        planes = self.by_channel(value)
        return planes.reshape(-1, *planes.shape[-2:])


class Observations:
    """All images become the channels of one square image, and all else one vector."""

    def __init__(self, parts: Sequence[Part], side: int = SIDE, any_size: bool = False) -> None:
        self.leaves = [Leaf(part, side, any_size) for part in parts]
        self._images = [leaf for leaf in self.leaves if leaf.is_image]
        self._vectors = [leaf for leaf in self.leaves if not leaf.is_image]
        channels = sum(leaf.size for leaf in self._images)
        self.image_shape: tuple[int, ...] = (side, side, channels) if channels else ()
        self.vector_size = sum(leaf.size for leaf in self._vectors)
        if self.vector_size > MAX_VECTOR or not (channels or self.vector_size):
            raise UsageError(
                f"The observation makes {self.vector_size} features, and from 1 to {MAX_VECTOR} "
                "are supported. An image needs finite bounds to be read as one."
            )

    @classmethod
    def of(cls, spec: EnvSpec, any_size: bool = False) -> Observations:
        return cls(spec.spaces["observation"], (*spec.image_shape, SIDE)[0], any_size)

    def encode(self, observation: Any) -> Frames:
        frames = self._encoded(lambda leaf: leaf.inside(observation)[None])
        return {part: array[0] for part, array in frames.items()}

    def encode_all(self, batch: Any) -> Frames:
        batch = nested.as_columns(batch)
        return self._encoded(lambda leaf: leaf.inside(batch)) if nested.count_rows(batch) else {}

    def decode(self, frames: Frames) -> Any:
        """Frames with any leading axes, in the environment's own form."""
        values, starts = [], {"image": 0, "vector": 0}
        for leaf in self.leaves:
            kind = "image" if leaf.is_image else "vector"
            values.append(leaf.decode(frames[kind][..., starts[kind] : starts[kind] + leaf.size]))
            starts[kind] += leaf.size
        return _nested([leaf.part for leaf in self.leaves], values, 0)

    def _encoded(self, values: Callable[[Leaf], np.ndarray]) -> Frames:
        kinds = {"image": self._images, "vector": self._vectors}
        each = {k: [x.encode(values(x)) for x in leaves] for k, leaves in kinds.items() if leaves}
        return {k: np.concatenate(x, -1).astype(DTYPES[k], copy=False) for k, x in each.items()}


class Actions:
    """See `ActionSpec`. If `joint`, the discrete parts' combinations make one choice."""

    def __init__(self, parts: Sequence[Part], joint: bool | None = None) -> None:
        self.parts = parts
        self.sizes = [size for part in parts for size in part.get("sizes", ())]
        self.low, self.high = (
            np.array([none if b is None else b for p in parts for b in p.get(end, ())], float)
            for end, none in (("low", -np.inf), ("high", np.inf))
        )
        bounded = np.isfinite(self.low) & np.isfinite(self.high)
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        combinations = np.prod(self.sizes, dtype=float)
        self.joint = bool(self.sizes) and not len(low)
        self.joint &= bool(combinations <= MAX_JOINT_CHOICES if joint is None else joint)
        choices = (int(combinations),) if self.joint else tuple(self.sizes)
        self.spec = ActionSpec(choices, len(low), not bounded.all())
        if self.spec.width > MAX_ACTION_WIDTH:
            raise UsageError(
                f"The action has {self.spec.width} options and numbers in all; at most "
                f"{MAX_ACTION_WIDTH} are supported."
            )

    @classmethod
    def of(cls, spec: EnvSpec) -> Actions:
        return cls(spec.spaces["action"], joint=not spec.choices)

    def decode(self, actions: np.ndarray) -> Any:
        """From the policy's form to the environment's: one action, or some with any leading axes."""
        actions, count = np.asarray(actions), len(self.sizes)
        leading = actions.shape[: actions.ndim - len(self.spec.shape)]
        if self.joint:
            rows = np.stack(np.unravel_index(actions, self.sizes), -1)
        else:
            rows = actions.reshape(*leading, count + self.spec.reals)
        picks = rows[..., :count].astype(int)
        numbers = self.middle + self.reach * rows[..., count:]
        numbers, values = np.minimum(np.maximum(numbers, self.low), self.high), []
        for part in self.parts:
            if part["kind"] == "Box":
                size = len(part["low"])
                value, numbers = numbers[..., :size], numbers[..., size:]
                value = value if np.dtype(part["dtype"]).kind == "f" else np.rint(value)
            else:
                size = len(part["sizes"])
                value, picks = picks[..., :size] + part["first"], picks[..., size:]
            value = value.astype(part["dtype"]).reshape((*leading, *part["shape"]))
            values.append(int(value) if part["kind"] == "Discrete" and not leading else value)
        return _nested(self.parts, values, 0)

    def encode(self, action: Any) -> np.ndarray:
        batches = [_inside(action, part["path"], "action")[None] for part in self.parts]
        return self._encoded(batches)[0, ...]

    def encode_all(self, batch: Any) -> np.ndarray:
        batch = nested.as_columns(batch)
        if not nested.count_rows(batch):
            return np.zeros((0, *self.spec.shape), self.spec.dtype)
        return self._encoded([_inside(batch, part["path"], "action") for part in self.parts])

    def _encoded(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        """From one for each part."""
        count = len(batches[0])
        picks, numbers = [np.zeros((count, 0), int)], [np.zeros((count, 0))]
        for part, values in zip(self.parts, batches):
            name = _name("action", part["path"])
            if values.size != count * np.prod(part["shape"]):
                raise RunError(
                    f"The {name} has shape {values.shape[1:]}, but its space declares "
                    f"{tuple(part['shape'])}."
                )
            if part["kind"] == "Box":
                require_numbers(values, name)
                numbers.append(values.reshape(count, -1))
            elif (values != np.rint(values)).any():
                raise RunError(
                    f"The {name} {values[values != np.rint(values)][0]} is not a whole number."
                )
            else:
                picks.append(_indices(values, part, "action"))
        if self.joint:
            return np.asarray(np.ravel_multi_index(tuple(np.hstack(picks).T), tuple(self.sizes)))
        scaled = (np.hstack(numbers) - self.middle) / np.where(self.reach, self.reach, 1)
        return np.hstack([*picks, scaled]).astype(self.spec.dtype).reshape(count, *self.spec.shape)


def _nested(parts: Sequence[Part], values: Sequence[Any], depth: int) -> Any:
    """Put the parts' values back into their dictionaries and tuples."""
    if len(parts[0]["path"]) == depth:
        return values[0]
    inner = {}
    for key in dict.fromkeys(part["path"][depth] for part in parts):
        below = [index for index, part in enumerate(parts) if part["path"][depth] == key]
        inner[key] = _nested([parts[i] for i in below], [values[i] for i in below], depth + 1)
    # The Dict from which --observation_keys picks is not in `nest`.
    path, nest = parts[0]["path"], parts[0]["nest"]
    kinds = ["Dict"] * (len(path) - len(nest)) + nest
    return inner if kinds[depth] == "Dict" else tuple(inner.values())
