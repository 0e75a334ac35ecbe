"""The numbers of a clip that has no pictures, with their names, units and scales."""

from __future__ import annotations

import functools
from typing import Sequence

import numpy as np

from rlhp.envs.spaces import Leaf
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.clip_store import ClipStore
from rlhp.media.traces import Feature

SCALE_CLIPS = 200


def values(store: ClipStore, clip: Clip) -> np.ndarray:
    """`[steps + 1, features]`: the vector before the first step and after each, and then the action."""
    first = clip.frames["vector"][store.spec.stack - 1]
    vectors = np.vstack([first, clip.next_frames["vector"]])
    actions = clip.actions if clip.actions.ndim == 2 else clip.actions[:, None]
    return np.hstack([vectors, np.vstack([actions, actions[-1:]])])


def describe(store: ClipStore, shown: Sequence[np.ndarray] = ()) -> list[Feature]:
    """Each column of `values`. A scale spans the run's clips, and the values that are to be `shown`."""
    spanned = np.vstack([_usual_range(store), *shown])
    actions = [{"name": f"action {i}"} for i in range(spanned.shape[1] - store.spec.vector_size)]
    named = [
        *(store.meta.get("features") or _by_parts(store)),
        *(store.meta.get("action_features") or actions),
    ]
    return [
        Feature(str(one["name"]), str(one.get("unit") or ""), float(low), float(high))
        for one, low, high in zip(named, spanned.min(axis=0), spanned.max(axis=0))
    ]


def first_that_vary(features: Sequence[Feature], count: int) -> list[int]:
    varying = [index for index, one in enumerate(features) if one.high > one.low]
    return (varying or list(range(len(features))))[:count]


def _by_parts(store: ClipStore) -> list[dict[str, str]]:
    """Names from the keys of the observation's space, and the places in each part."""
    names: list[str] = []
    for leaf in (Leaf(part, 1) for part in store.spec.spaces.get("observation", ())):
        key = leaf.key
        if not leaf.is_image:
            numbered = [f"{key or 'feature'} {index}" for index in range(leaf.size)]
            names += [key] if key and leaf.size == 1 else numbered
    if len(names) != store.spec.vector_size:
        names = [f"feature {index}" for index in range(store.spec.vector_size)]
    return [{"name": name} for name in names]


@functools.lru_cache(1)
def _usual_range(store: ClipStore) -> np.ndarray:
    """`[2, features]`"""
    usual = np.vstack([values(store, store.clip(i)) for i in store.typical_clips(SCALE_CLIPS)])
    return np.array([usual.min(axis=0), usual.max(axis=0)])
