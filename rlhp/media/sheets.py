"""A sheet is a run of pictures as one lossless PNG: `COLUMNS` to a row, in reading order.

Any browser can play one on a canvas, frame by frame, with no video codec.
"""

from __future__ import annotations

import io
import math
from typing import Any, Iterable, Sequence

import numpy as np
from PIL import Image

COLUMNS = 5
COLOURS = 256  # in a PNG's palette, at most


def encode(pictures: Sequence[np.ndarray]) -> bytes:
    """`pictures` are `[height, width, 3]` or, in grey, `[height, width]`. The first sets their size."""
    shape = pictures[0].shape
    box = 0, 0, shape[1], shape[0]
    tiles, palette = _indexed(
        [p if p.shape == shape else np.asarray(Image.fromarray(p).crop(box)) for p in pictures]
    )
    height, width, *depth = tiles[0].shape
    grid = np.zeros((math.ceil(len(tiles) / COLUMNS), height, COLUMNS, width, *depth), np.uint8)
    for index, tile in enumerate(tiles):
        grid[index // COLUMNS, :, index % COLUMNS] = tile
    sheet, buffer = Image.fromarray(grid.reshape(-1, COLUMNS * width, *depth)), io.BytesIO()
    if palette:
        sheet.putpalette(palette)
    sheet.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _indexed(pictures: Sequence[np.ndarray]) -> tuple[Sequence[np.ndarray], bytes]:
    """The pictures as places in a palette, and that palette; or, with too many colours, as they are.

    The policy waits while a clip is encoded, and a game's few colours encode much faster that way. Most
    of its rows repeat the one above, and most pixels the one before, so only the others are looked up.
    """
    if pictures[0].ndim == 2 or not Image.fromarray(pictures[0]).getcolors(COLOURS):
        return pictures, b""
    is_new = [np.append(True, (rows[1:] != rows[:-1]).any(axis=(1, 2))) for rows in pictures]
    new_rows = (Image.fromarray(rows[new]) for rows, new in zip(pictures, is_new))
    pixels = np.frombuffer(b"".join(rows.tobytes("raw", "RGBX") for rows in new_rows), np.uint32)
    starts = np.flatnonzero(np.append(True, pixels[1:] != pixels[:-1]))
    colours, places = np.unique(pixels[starts], return_inverse=True)
    if len(colours) > COLOURS:
        return pictures, b""
    spread = places.astype(np.uint8).repeat(np.diff(starts, append=len(pixels)))
    tiles = spread.reshape(-1, pictures[0].shape[1])[np.cumsum(is_new) - 1]
    return np.split(tiles, len(pictures)), colours.view(np.uint8).reshape(-1, 4)[:, :3].tobytes()


def decode(sheet: bytes, count: int) -> np.ndarray:
    """The `[count, height, width, 3]` pictures of a sheet."""
    pixels = np.asarray(Image.open(io.BytesIO(sheet)).convert("RGB"))
    rows = math.ceil(count / COLUMNS)
    height, width = pixels.shape[0] // rows, pixels.shape[1] // COLUMNS
    tiles = pixels.reshape(rows, height, COLUMNS, width, 3).swapaxes(1, 2)
    return tiles.reshape(-1, height, width, 3)[:count]


def animate(pictures: Iterable[np.ndarray], fps: float, kind: str = "PNG") -> bytes:
    """A looping animation in a format that Pillow writes: PNG, GIF or WEBP."""
    images = map(Image.fromarray, pictures)
    first, buffer = next(images), io.BytesIO()
    rest: Any = images  # only the GIF writer takes them one by one
    duration: Any = round(1000 / fps)
    if kind != "GIF":
        rest = list(images)
        # Given one number, older Pillows lose the time of a picture that repeats the last.
        duration = [duration] * (len(rest) + 1) if rest else duration
    first.save(buffer, kind, save_all=True, append_images=rest, duration=duration, loop=0)
    return buffer.getvalue()
