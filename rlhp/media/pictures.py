"""Single images, brought to the form that people are shown."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np
from PIL import Image, ImageOps

from rlhp.media import levels

MAX_PICTURE_SIDE = 400
BACKDROP = (128, 128, 128, 255)  # behind what is transparent: both white and black show on it


def as_picture(picture: np.ndarray) -> np.ndarray:
    """What to show of a rendering of any type and range."""
    picture = np.atleast_3d(picture)
    picture = picture[..., :3] if picture.shape[2] >= 3 else picture[..., 0]
    is_whole = picture.dtype.kind in "iu"
    if is_whole and picture.min() >= 0 and levels.FEW_LEVELS <= picture.max() <= 255:
        return within(picture.astype(np.uint8, copy=False))
    used = levels.used_by(picture)
    if is_whole and used[0] == used[1]:
        return within(levels.as_bytes(picture, *levels.BYTES))
    ends = levels.fitting(used) or used
    return within(levels.as_bytes(np.nan_to_num(picture, posinf=ends[1], neginf=ends[0]), *ends))


def within(picture: np.ndarray, side: int = MAX_PICTURE_SIDE) -> np.ndarray:
    """Bytes as RGB, no larger than `side`."""
    image = Image.fromarray(picture).convert("RGB")
    image.thumbnail((side, side), Image.Resampling.BOX)
    return np.asarray(image)


def on_backdrop(rgba: np.ndarray, side: int) -> np.ndarray:
    """`within`, for a frame that may be partly transparent."""
    if rgba[..., 3].min() < 255:
        image = Image.fromarray(rgba)
        rgba = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, BACKDROP), image))
    return within(rgba, side)


def tiled(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """RGB pictures in a grid that is about as wide as it is high, in reading order. Each is
    scaled to fill its cell as far as its shape allows."""
    columns = math.ceil(math.sqrt(len(pictures)))
    height, width = np.max([picture.shape[:2] for picture in pictures], axis=0)
    grid = np.zeros((math.ceil(len(pictures) / columns) * height, columns * width, 3), np.uint8)
    for index, picture in enumerate(pictures):
        top, left = index // columns * height, index % columns * width
        scaled = ImageOps.pad(Image.fromarray(picture), (int(width), int(height)))
        grid[top : top + height, left : left + width] = np.asarray(scaled)
    return grid


def views_of(planes: np.ndarray) -> list[np.ndarray]:
    """What to show of `[steps, channels, height, width]` bytes, each as `[steps, height, width, 3]`.

    Of a stack of frames, that is the newest. Else each three channels are a view in colour, and
    each that is left over one in grey, unless it never changes, like an alpha channel.
    """
    for depth in (1, 3):
        earlier, later = planes[:-1, depth:], planes[1:, :-depth]
        if earlier.size and np.array_equal(earlier, later) and (planes[1:] != planes[:-1]).any():
            planes = planes[:, -depth:]
            break
    views = [planes[:, channels] for channels in levels.views(planes.shape[1])]
    has_colour = views[0].shape[1] == 3
    views = [x for x in views if x.shape[1] == 3 or not has_colour or x.min() < x.max()]
    views = [x.repeat(3 // x.shape[1], axis=1) for x in views]
    return [np.moveaxis(view, 1, -1) for view in views]
