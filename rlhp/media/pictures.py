"""Single images, brought to the form that people are shown."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np
from PIL import Image, ImageOps

MAX_PICTURE_SIDE = 400
BACKDROP = (128, 128, 128, 255)  # behind what is transparent: both white and black show on it


def as_picture(picture: np.ndarray, side: int = MAX_PICTURE_SIDE) -> np.ndarray:
    """RGB bytes, no larger than `side`."""
    if picture.dtype != np.uint8:
        scale = 255 if picture.dtype.kind in "fb" and picture.max() <= 1 else 1
        picture = np.clip(picture * scale, 0, 255).astype(np.uint8)
    image = Image.fromarray(picture).convert("RGB")
    image.thumbnail((side, side), Image.Resampling.BOX)
    return np.asarray(image)


def on_backdrop(rgba: np.ndarray, side: int) -> np.ndarray:
    """`as_picture`, for a frame that may be partly transparent."""
    if rgba[..., 3].min() < 255:
        image = Image.fromarray(rgba)
        rgba = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, BACKDROP), image))
    return as_picture(rgba, side)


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
    colours = planes.shape[1] // 3 * 3
    views = [planes[:, first : first + 3] for first in range(0, colours, 3)]
    greys = [planes[:, [index] * 3] for index in range(colours, planes.shape[1])]
    views += [grey for grey in greys if not views or grey.min() < grey.max()]
    return [np.moveaxis(view, 1, -1) for view in views]
