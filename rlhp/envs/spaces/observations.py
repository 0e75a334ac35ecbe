"""An environment's own observations as frames, and back."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
from PIL import Image

from rlhp.core.operations import NUMPY, Operations
from rlhp.core.specs import DTYPES, EnvSpec, Frames
from rlhp.envs import exposure, nested
from rlhp.envs.spaces.parts import (
    Misfit,
    Part,
    inside,
    name_of,
    put_together,
    require_numbers,
    require_options,
)
from rlhp.media import levels
from rlhp.system.errors import RunError, UsageError

SIDE = 84
MIN_IMAGE_SIDE = 32  # smaller grids are better read cell by cell
MAX_VECTOR = 100_000


def shrink_planes(planes: np.ndarray, side: int) -> np.ndarray:
    """`[channels, height, width]` bytes as `[side, side, channels]`."""
    if planes.shape[1:] == (side, side):
        return planes.transpose(1, 2, 0)
    each = map(Image.fromarray, np.ascontiguousarray(planes))  # Pillow is slow to copy the others
    return np.dstack([np.asarray(x.resize((side, side), Image.Resampling.BOX)) for x in each])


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
        if not self.is_box:  # for each feature: which value it is of, and what that must be
            self._owners = np.repeat(np.arange(len(part["sizes"])), part["sizes"])
            ranges = zip(part["first"], part["sizes"])
            self._options = np.concatenate(
                [first + np.arange(n, dtype=float) for first, n in ranges]
            )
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
        name = name_of("observation", part.get("path", ()))
        source, self._watch = part.get("levels_from"), None
        if "levels" in part and source != exposure.RECORDINGS:  # those are checked as they come in
            self._watch = exposure.Watch(name, self.levels, was_sound=source == exposure.PLAY)

    def inside(self, observation: Any) -> np.ndarray:
        return inside(observation, self.part["path"], "observation")

    def encode(self, values: np.ndarray) -> np.ndarray:
        """A batch of this part."""
        self.check(values)
        if self.is_image:
            if self._watch:
                for value in values:
                    self._watch.see(self.by_channel(value))
            return np.array([shrink_planes(self.planes(value), self._side) for value in values])
        if not self.is_box:
            require_options(values, self.part, "observation")
        return self.features(values.reshape(len(values), -1))

    def features(self, values: Any, ops: Operations = NUMPY) -> Any:
        """`[rows, size]` from `[rows, values]`, of a part that is no image. Discrete values are one-hot."""
        if self.is_box:
            return values
        return ops.maximum(1 - abs(ops.columns(values, self._owners) - self._options), 0.0)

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
            return require_numbers(values, name_of("observation", self.part["path"]))
        raise Misfit(f"The {name_of('observation', self.part['path'])} {problem}.")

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

    def encode_copies(self, batch: Any, copies: np.ndarray) -> Frames:
        """Some rows of a vector environment's observations."""
        try:
            return self._encoded(lambda leaf: leaf.inside(batch)[copies])
        except RunError:  # which would call the row a step
            for copy in copies:
                self._encoded(lambda leaf, copy=copy: leaf.inside(batch)[[copy]])  # type: ignore[misc]
            raise

    def decode(self, frames: Frames) -> Any:
        """Frames with any leading axes, in the environment's own form."""
        values, starts = [], {"image": 0, "vector": 0}
        for leaf in self.leaves:
            kind = "image" if leaf.is_image else "vector"
            values.append(leaf.decode(frames[kind][..., starts[kind] : starts[kind] + leaf.size]))
            starts[kind] += leaf.size
        return put_together([leaf.part for leaf in self.leaves], values, 0)

    def _encoded(self, values: Callable[[Leaf], np.ndarray]) -> Frames:
        kinds = {"image": self._images, "vector": self._vectors}
        each = {k: [x.encode(values(x)) for x in leaves] for k, leaves in kinds.items() if leaves}
        return {k: np.concatenate(x, -1).astype(DTYPES[k], copy=False) for k, x in each.items()}
