"""Tell steps that are unlike any which were labelled, where a learned reward is only a guess."""

from __future__ import annotations

import math
from typing import Iterable

import numpy as np
from scipy import spatial

from rlhp.core.specs import EnvSpec
from rlhp.feedback.clips import Clip

MOST_STEPS, THUMBNAIL, CHUNK = 4000, 8, 1000
USUAL_PERCENTILE, TIMES_USUAL = 95, 1.5
TINY = 1e-3


def seen_in(clip: Clip) -> dict[str, np.ndarray]:
    """What each step led to, `[steps, features]` by part, with an image as a thumbnail."""
    features = {part: x for part, x in clip.next_frames.items() if part != "memory"}
    if "image" in features:
        images, side = features["image"], features["image"].shape[1]
        edges = np.arange(THUMBNAIL) * side // THUMBNAIL
        sums = np.add.reduceat(np.add.reduceat(images, edges, 1, np.uint32), edges, 2)
        features["image"] = sums * (THUMBNAIL / side) ** 2
    return {part: x.reshape(len(clip), -1).astype(float) for part, x in features.items()}


class Familiarity:
    """A step is unfamiliar if its image, vector or action is much further from the nearest labelled
    step than labelled steps usually are from the nearest one of another episode."""

    def __init__(self, spec: EnvSpec, labelled: Iterable[Clip]) -> None:
        self._spec = spec
        each, episodes, ids = zip(*((self._sample(x), x.episode, str(x.id)) for x in labelled))
        names = [episode or clip_id for episode, clip_id in zip(episodes, ids)]
        names = names if len(set(names)) > 1 else list(ids)
        lengths = [len(next(iter(features.values()))) for features in each]
        groups = np.repeat(np.unique(names, return_inverse=True)[1], lengths)
        kept = np.random.default_rng(0).permutation(len(groups))[:MOST_STEPS]
        self._parts = {}
        for part in each[0]:
            known = np.concatenate([features[part] for features in each])[kept]
            mean = known.mean(axis=0)
            deviation = 255.0 if part == "image" else np.maximum(known.std(axis=0), 1e-6)
            known = (known - mean) / deviation
            usual = _nearest(known, known, groups[kept])
            limit = TIMES_USUAL * np.percentile(np.nan_to_num(usual), USUAL_PERCENTILE) + TINY
            self._parts[part] = known, mean, deviation, limit

    def unfamiliar(self, episode: Clip) -> np.ndarray:
        """For each step."""
        found, features = np.zeros(len(episode), bool), self._features(episode)
        for part, (known, mean, deviation, limit) in self._parts.items():
            found |= _nearest((features[part] - mean) / deviation, known) > limit
        return found

    def _sample(self, clip: Clip) -> dict[str, np.ndarray]:
        every = math.ceil(len(clip) / MOST_STEPS)
        return {part: x[::every].copy() for part, x in self._features(clip).items()}

    def _features(self, clip: Clip) -> dict[str, np.ndarray]:
        features, reals = seen_in(clip), self._spec.action.reals
        return {**features, "action": clip.actions[:, -reals:].astype(float)} if reals else features


def _nearest(points: np.ndarray, known: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Each point's distance to the nearest known one or, with `groups`, to one of another group."""
    found = []
    for start in range(0, len(points), CHUNK):
        gaps = spatial.distance.cdist(points[start : start + CHUNK], known)
        if groups is not None:
            gaps[groups[start : start + CHUNK, None] == groups] = np.nan
        found.append(np.fmin.reduce(gaps, axis=1))
    return np.concatenate(found)
