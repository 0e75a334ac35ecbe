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
    clip, fps = store.undecoded(clip_id), store.spec.fps
    is_numbers = playback.is_only_numbers(store, clip)
    return _Side(
        1 if is_numbers else clip.picture_count,
        fps / (len(clip) if is_numbers else clip.stride),
        len(clip) / fps,
        playback.ending_of(clip),
        clip.episode,
        is_numbers,
        playback.cameras_of(store, clip),
    )


def describe(store: LabelStore, pair: Pair | Label) -> dict[str, Any]:
    """`frames` and `fps` make one time line for both clips, which may differ in length and rate."""
    address = f"api/pairs/{pair.pair_id}"
    sides = [_side(store, pair.left), _side(store, pair.right)]
    fps = max(side.fps for side in sides)
    is_filmed = not any(side.is_numbers for side in sides)
    is_charted = not is_filmed or store.meta.get("charts")
    return {
        "pair_id": pair.pair_id,
        **{side: f"{address}/{side}.png" for side in SIDES},
        "sheets": [f"{address}/{side}.sheet.png" for side in SIDES],
        "traces": f"{address}/traces.json" if is_charted else None,
        "is_filmed": is_filmed,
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
    """See `media.traces`."""
    return features.stored(
        store, [store.undecoded(pair.left), store.undecoded(pair.right)]
    ).as_json()
