"""Work out the spaces and the frame rate of episodes whose source does not declare them."""

from __future__ import annotations

import itertools
import logging
from typing import Any, Callable, Iterator

import numpy as np

from rlhp import envs
from rlhp.core.specs import EnvSpec
from rlhp.envs import spaces
from rlhp.importers.sources.recording import Recording, Source
from rlhp.system.printing import counted

log = logging.getLogger(__name__)
SMALLEST_IMAGE, USUAL_FPS = 8, 15.0
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), (0.0, 255.0))
LEAST_SPAN = 1 / 8  # of a usual range, that images must cover to be read by it
_VIDEO = {"kind": "Box", "shape": [64, 64, 3], "is_image": True, "dtype": "uint8"}


def spec_of(source: Source, fps: float | None = None) -> EnvSpec:
    first = next(source.read())
    described = source.described or {
        "observation": _observation_parts(source, first),
        "action": _action_parts(source, first),
        "keys": list(source.keys),
    }
    return spaces.spec_of(source.name, envs.RECORDED, described, fps=fps or _rate(source, first))


def _all(source: Source) -> Iterator[Recording]:
    return counted(source.read(), source.count, "Looking at episode")


def _rate(source: Source, first: Recording) -> float:
    """Videos are read at the slowest one's rate: faster, the reward could tell them by its stutter."""
    if first.fps or not first.video:
        return first.fps or USUAL_FPS
    if first.observations is not None:
        with first.decoding():
            return first.rows / first.video.timing().seconds
    rates = {}
    for recording in (x for x in _all(source) if x.observations is None):
        assert recording.video
        with recording.decoding():
            rates[recording.video.timing().fps] = recording.name
    if max(rates) > 1.01 * min(rates):
        log.info(
            "The videos have from %.3g to %.3g frames a second. All are read at the rate of %s, "
            "the slowest; --fps chooses another.",
            *(min(rates), max(rates), rates[min(rates)]),
        )
    return min(rates)


def _observation_parts(source: Source, first: Recording) -> list[spaces.Part]:
    video = {**_VIDEO, "low": [0.0], "high": [255.0]}
    if first.observations is None:
        return [{"path": [], "nest": [], **video}]
    if not isinstance(first.observations, dict):
        return [{"path": [], "nest": [], **_box(source, first, lambda seen: seen)}]
    parts = {key: _box(source, first, lambda seen, k=key: seen[k]) for key in first.observations}  # type: ignore[misc]
    parts.update(dict.fromkeys(first.cameras, video))
    return [{"path": [key], "nest": ["Dict"], **parts[key]} for key in sorted(parts)]


def is_image(array: np.ndarray) -> bool:
    """Whether each row has two long sides, and perhaps channels first or last, alone or in a stack."""
    shape = array.shape[1:]
    if not 2 <= len(shape) <= 4:
        return False
    _, sides = spaces.image_layout(shape)
    channels = int(np.prod(shape[-3:]) // max(1, np.prod(sides)))
    if min(sides) >= spaces.MIN_IMAGE_SIDE:
        return channels < min(sides)
    return array.dtype == np.uint8 and min(sides) >= SMALLEST_IMAGE and channels <= 4


def _box(source: Source, first: Recording, inside: Callable[[Any], np.ndarray]) -> spaces.Part:
    array = inside(first.observations)
    part = {"kind": "Box", "shape": list(array.shape[1:]), "is_image": is_image(array)}
    if not part["is_image"]:
        return {**part, "dtype": "float32", "low": [None], "high": [None]}
    low, high = np.inf, -np.inf
    for recording in itertools.chain([first], _all(source)):
        if recording.observations is not None:
            ends = extremes(inside(recording.observations))
            low, high = min(low, ends[0]), max(high, ends[1])
        if array.dtype == np.uint8 and high - low >= 255 * LEAST_SPAN:
            break
    low, high = value_range(low, high)
    dtype = "uint8" if array.dtype == np.uint8 else "float32"
    return {**part, "dtype": dtype, "low": [low], "high": [high]}


def extremes(array: np.ndarray) -> tuple[float, float]:
    """Of its finite values. The others are refused when the episode is read."""
    finite = array[np.isfinite(array)] if array.dtype.kind == "f" else array
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def value_range(low: float, high: float) -> tuple[float, float]:
    """The values that stand for black and white, in images that have these extremes."""
    for black, white in USUAL_RANGES:
        if black <= low and high <= white and not 0 < high - low < LEAST_SPAN * (white - black):
            return black, white
    return low, high


def _action_parts(source: Source, first: Recording) -> list[spaces.Part]:
    """Whole numbers are choices, among all the values that occur."""
    if first.actions is None:
        return []
    shape = first.actions.shape[1:]
    part = {"path": [], "nest": [], "shape": list(shape)}
    if first.actions.dtype.kind == "f":
        bounds = [None] * int(np.prod(shape))
        return [{**part, "kind": "Box", "dtype": "float32", "low": bounds, "high": bounds}]
    low = high = np.zeros(shape, int)
    for actions in (recording.actions for recording in _all(source)):
        if actions is not None and actions.shape[1:] == shape and actions.dtype.kind != "f":
            low, high = np.minimum(low, actions.min(axis=0)), np.maximum(high, actions.max(axis=0))
    options = {
        "sizes": np.ravel(high - low + 1).astype(int).tolist(),
        "first": np.ravel(low).astype(int).tolist(),
    }
    return [{**part, "kind": "MultiDiscrete" if shape else "Discrete", "dtype": "int64", **options}]
