"""Work out the spaces and the frame rate of episodes whose source does not declare them."""

from __future__ import annotations

import logging
from typing import Iterable, Iterator

import numpy as np

from rlhp import envs
from rlhp.core.specs import EnvSpec
from rlhp.envs import exposure, spaces
from rlhp.feedback.showing.features import ASSUMED_FPS
from rlhp.importers.sources.recording import Recording, Source, is_image
from rlhp.media import levels
from rlhp.system.printing import counted

log = logging.getLogger(__name__)
_IMAGE = {"kind": "Box", "is_image": True, "dtype": "uint8", "low": [0.0], "high": [255.0]}
_VIDEO = {**_IMAGE, "shape": [64, 64, 3]}


def spec_of(source: Source, fps: float | None = None) -> EnvSpec:
    first = next(source.read())
    described = source.described or {
        "observation": _observation_parts(first),
        "action": _action_parts(source, first),
        "keys": list(source.keys),
    }
    for part in described["observation"]:
        leaf = spaces.Leaf(part, spaces.SIDE)
        if leaf.is_image and first.observations is not None and leaf.key not in first.cameras:
            seen = (x.observations for x in _all(source) if x.observations is not None)
            part.update(
                levels=levels_of(leaf, map(leaf.inside, seen)), levels_from=exposure.RECORDINGS
            )
    return spaces.spec_of(source.name, envs.RECORDED, described, fps=fps or _rate(source, first))


def _all(source: Source) -> Iterator[Recording]:
    return counted(source.read(), source.count, "Looking at episode")


def _rate(source: Source, first: Recording) -> float:
    """Videos are read at the slowest one's rate: faster, the reward could tell them by its stutter."""
    if first.fps or not first.video:
        return first.fps or ASSUMED_FPS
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


def _observation_parts(first: Recording) -> list[spaces.Part]:
    if first.observations is None:
        return [{"path": [], "nest": [], **_VIDEO}]
    if not isinstance(first.observations, dict):
        return [{"path": [], "nest": [], **_box(first.observations)}]
    parts = {key: _box(array) for key, array in first.observations.items()}
    parts.update(dict.fromkeys(first.cameras, _VIDEO))
    return [{"path": [key], "nest": ["Dict"], **parts[key]} for key in sorted(parts)]


def _box(array: np.ndarray) -> spaces.Part:
    if is_image(array.shape[1:], array.dtype):
        return image_part(array)
    part = {"kind": "Box", "shape": list(array.shape[1:]), "is_image": False}
    return {**part, "dtype": "float32", "low": [None], "high": [None]}


def image_part(images: np.ndarray) -> spaces.Part:
    """Still without its levels."""
    dtype = "uint8" if images.dtype == np.uint8 else "float32"
    return {**_IMAGE, "shape": list(images.shape[1:]), "dtype": dtype}


def levels_of(leaf: spaces.Leaf, episodes: Iterable[np.ndarray]) -> list[list[float]]:
    """For each channel, the values that stand for black and white in these episodes' images."""
    declared, groups = leaf.levels, exposure.groups(leaf.levels)
    used = [(np.inf, -np.inf)] * len(groups)
    for images in episodes:
        planes = leaf.by_channel(images) if images.ndim == len(leaf.shape) + 1 else None
        if planes is None or planes.shape[1] != len(declared):
            continue  # it is refused when it is read
        own = [levels.used_by(planes[:, group]) for group in groups]
        used = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(used, own)]
        if images.dtype == np.uint8 and all(b - a >= 255 * levels.LEAST_SPAN for a, b in used):
            break
    chosen = []
    for group, ends in zip(groups, used):
        is_declared = "levels" in leaf.part or leaf.part["dtype"] == "uint8"
        found = levels.fitting(ends, [declared[group[0]]] * is_declared) or ends
        chosen += [list(found)] * len(group)
    return chosen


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
