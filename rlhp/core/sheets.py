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


def encode(pictures: Sequence[np.ndarray]) -> bytes:
    """`pictures` are `[height, width, 3]` or, in grey, `[height, width]`."""
    tiles = [Image.fromarray(picture) for picture in pictures]
    width, height = tiles[0].size
    sheet = Image.new(tiles[0].mode, (width * COLUMNS, height * math.ceil(len(tiles) / COLUMNS)))
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % COLUMNS * width, index // COLUMNS * height))
    buffer = io.BytesIO()
    _with_palette(sheet).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def _with_palette(sheet: Image.Image) -> Image.Image:
    """A game's few colours encode three times as fast that way. Pillow merges close ones, so check."""
    colours: Any = sheet.getcolors(256) if sheet.mode == "RGB" else None
    if not colours:
        return sheet
    palette = Image.new("P", (1, 1))
    palette.putpalette([level for _, colour in colours for level in colour])
    indexed = sheet.quantize(palette=palette, dither=Image.Dither.NONE)
    return (
        indexed if indexed.histogram()[: len(colours)] == [count for count, _ in colours] else sheet
    )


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
    rest = images if kind == "GIF" else list(images)  # only that writer takes them one by one
    first.save(buffer, kind, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
    return buffer.getvalue()
