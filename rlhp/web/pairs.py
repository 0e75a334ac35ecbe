"""What the page is told of a pair. It is never a reward, true or predicted."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

from rlhp.feedback.labels import Label, Pair
from rlhp.feedback.showing import features, playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import sheets

SIDES = ("left", "right")
FIRST_FEATURES = 4


class _Side(NamedTuple):
    frames: int
    fps: float
    seconds: float
    ending: str | None
    episode: str | None
    is_numbers: bool
    cameras: list[str] | None


@functools.lru_cache(2**16)
def _side(store: LabelStore, clip_id: int) -> _Side:
    clip, fps = store.outline(clip_id), store.spec.fps
    return _Side(
        clip.picture_count,
        fps / clip.stride,
        len(clip) / fps,
        playback.ending_of(clip),
        clip.episode,
        playback.is_only_numbers(store, clip),
        playback.cameras_of(store, clip),
    )


def describe(store: LabelStore, pair: Pair | Label) -> dict[str, Any]:
    """`frames` and `fps` make one time line for both clips, which may differ in length and rate."""
    address = f"api/pairs/{pair.pair_id}"
    sides = [_side(store, pair.left), _side(store, pair.right)]
    fps = max(side.fps for side in sides)
    return {
        "pair_id": pair.pair_id,
        **{side: f"{address}/{side}.png" for side in SIDES},
        "sheets": [f"{address}/{side}.sheet.png" for side in SIDES],
        "traces": f"{address}/traces.json" if all(side.is_numbers for side in sides) else None,
        "frames": max(math.ceil(round(side.frames * fps / side.fps, 6)) for side in sides),
        "columns": sheets.COLUMNS,
        "fps": fps,
        "side_frames": [side.frames for side in sides],
        "side_fps": [side.fps for side in sides],
        "side_seconds": [side.seconds for side in sides],
        "endings": [side.ending for side in sides],
        "cameras": [side.cameras for side in sides],
        "tasks": [store.task(side.episode) or None for side in sides],
    }


def traces(store: LabelStore, pair: Pair) -> dict[str, Any]:
    """`sides` is `[2, features, steps + 1]`, and `first` are the features to show until one chooses."""
    sides = [features.values(store, store.clip(clip_id)) for clip_id in (pair.left, pair.right)]
    described = features.describe(store, sides)
    return {
        "features": [feature._asdict() for feature in described],
        "first": features.first_that_vary(described, FIRST_FEATURES),
        "fps": store.spec.fps,
        "sides": [side.T.tolist() for side in sides],
    }
