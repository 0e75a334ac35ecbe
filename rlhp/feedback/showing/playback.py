"""What people see of a stored clip."""

from __future__ import annotations

import re
from typing import Sequence

import numpy as np

from rlhp import envs
from rlhp.core.specs import select
from rlhp.envs.spaces import Observations
from rlhp.feedback.clips import Clip
from rlhp.feedback.showing import features
from rlhp.feedback.store.clip_store import ClipStore
from rlhp.media import endings, sheets, traces


def sheet_of(store: ClipStore, clip_id: int) -> bytes:
    """As it was filmed; else from its episode's video; else drawn from its frames; else `charts`."""
    sheet = store.sheet(clip_id)
    if sheet:
        return sheet
    clip = store.undecoded(clip_id)
    video = store.video(clip.episode) if clip.episode else None
    if video:
        steps = clip.start + 1 + np.arange(0, len(clip), clip.stride)
        whole = store.episodes(clip.episode)[str(clip.episode)][1]
        return sheets.encode(video.pictures((steps * video.count - 1) // whole))
    drawn = envs.redraw(store.spec, select(clip.next_frames, np.s_[:: clip.stride]))
    return sheets.encode(drawn) if drawn else charts(store, clip)


def cameras_of(store: ClipStore, clip: Clip) -> list[str] | None:
    """Their names, if its pictures are several cameras' views, as `pictures.tiled` lays them out."""
    if not (clip.episode and store.shows_observed_images(clip.episode)):
        return None
    images = [leaf for leaf in Observations.of(store.spec).leaves if leaf.is_image]
    if len(images) < 2 or any(leaf.size not in (1, 3) for leaf in images):
        return None
    return [re.sub(r"^observation\.(images\.)?", "", leaf.key) for leaf in images]


def is_only_numbers(store: ClipStore, clip: Clip) -> bool:
    """Whether its sheet would be `charts`."""
    if store.spec.image_shape or envs.redraw(store.spec, select(clip.frames, np.s_[:1])):
        return False
    return not (store.sheet(clip.id or 0) or (clip.episode and store.video(clip.episode)))


def chart_picture(store: ClipStore, *clips: Clip, names: Sequence[str] = ()) -> np.ndarray:
    """The charts that the page opens with, of one clip or of two laid over each other."""
    return traces.draw(features.stored(store, clips, store.clip_steps), names)


def charts(store: ClipStore, clip: Clip) -> bytes:
    """A sheet of one picture, since charts show all of a clip at once."""
    return sheets.encode([chart_picture(store, clip)])


def ending_of(clip: Clip) -> str | None:
    return endings.of(clip.trajectory)


def animation(store: ClipStore, clip: Clip, sheet: bytes, kind: str = "PNG") -> bytes:
    """The clip's sheet at real speed. If its episode ended, the last picture is held and says so."""
    if is_only_numbers(store, clip):
        return sheets.animate(sheets.decode(sheet, 1), 1, kind)
    pictures, fps = sheets.decode(sheet, clip.picture_count), store.spec.fps / clip.stride
    return sheets.animate(endings.held(pictures, ending_of(clip), fps), fps, kind)
