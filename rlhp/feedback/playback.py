"""What people see of a stored clip."""

from __future__ import annotations

import functools

import numpy as np
from PIL import Image, ImageDraw

from rlhp import envs
from rlhp.core.specs import select
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.clip_store import ClipStore
from rlhp.media import sheets

TRACES, TRACE_SIZE = 12, 240


def sheet_of(store: ClipStore, clip_id: int) -> bytes | None:
    """As it was filmed; else from its episode's video; else drawn from its frames, if they allow."""
    sheet = store.sheet(clip_id)
    if sheet:
        return sheet
    clip = store.clip(clip_id)
    video = store.video(clip.episode) if clip.episode else None
    if video:
        steps = clip.start + 1 + np.arange(0, len(clip), clip.stride)
        whole = store.episodes(clip.episode)[str(clip.episode)][1]
        return sheets.encode(video.pictures((steps * video.count - 1) // whole))
    drawn = envs.redraw(store.spec, select(clip.next_frames, np.s_[:: clip.stride]))
    if drawn:
        return sheets.encode(drawn)
    return traces(store, clip) if store.spec.kind == envs.RECORDED else None


def traces(store: ClipStore, clip: Clip) -> bytes:
    """For vectors that have no picture: a line for each of the first features, drawn as time passes."""
    low, high = _ranges(store)
    values = np.clip((clip.next_frames["vector"] - low) / np.maximum(high - low, 1e-9), 0, 1)[
        :, :TRACES
    ]
    band, xs = TRACE_SIZE / values.shape[1], np.linspace(24, TRACE_SIZE - 6, len(clip))
    ys = band * (np.arange(values.shape[1]) + 0.9 - 0.8 * values)
    drawn = []
    for t in range(0, len(clip), clip.stride):
        image = Image.new("RGB", (TRACE_SIZE, TRACE_SIZE), "#12141b")
        draw = ImageDraw.Draw(image)
        for feature, line in enumerate(ys.T):
            points = list(zip(xs.tolist(), line.tolist()))
            draw.line([0, band * feature, TRACE_SIZE, band * feature], "#323748")
            draw.text((4, band * (feature + 0.5) - 6), str(feature), "#9aa2b8")
            draw.line(points, "#4a5170")
            draw.line(points[: t + 1], "#8098ff", 2)
        drawn.append(np.asarray(image))
    return sheets.encode(drawn)


@functools.lru_cache(1)
def _ranges(store: ClipStore) -> tuple[np.ndarray, np.ndarray]:
    """The same for every clip, so that two can be compared."""
    vectors = np.concatenate([store.clip(i).frames["vector"] for i in store.typical_clips(200)])
    return vectors.min(axis=0), vectors.max(axis=0)
