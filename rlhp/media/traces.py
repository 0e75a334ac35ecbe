"""Pictures of numbers that change over time, for clips that have no pictures of their own."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from PIL import Image, ImageDraw

WIDTH, BAND, AXIS, FOOT = 300, 56, 52, 16
BACKGROUND, RULE, TEXT, AHEAD, BEHIND = "#12141b", "#323748", "#c3c8d8", "#5a6288", "#8098ff"


class Feature(NamedTuple):
    """`low` and `high` span its axis."""

    name: str
    unit: str
    low: float
    high: float

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


def draw(
    values: np.ndarray, features: Sequence[Feature], steps: Sequence[int], span: int, fps: float
) -> list[np.ndarray]:
    """A picture for each of `steps`, of `[times, features]` values, on a time axis of `span` steps."""
    xs = AXIS + (WIDTH - AXIS - 6) * np.arange(len(values)) / span
    blank = Image.new("RGB", (WIDTH, BAND * len(features) + FOOT), BACKGROUND)
    pen, lines = ImageDraw.Draw(blank), []
    for row, (feature, column) in enumerate(zip(features, values.T)):
        top, bottom = BAND * row + 16, BAND * (row + 1) - 3
        shares = np.clip((column - feature.low) / (feature.high - feature.low or 1), 0, 1)
        lines.append(list(zip(xs.tolist(), (bottom - (bottom - top) * shares).tolist())))
        pen.rectangle((AXIS, top, WIDTH - 6, bottom), outline=RULE)
        # Pillow's older built-in font has no other letters.
        pen.text(
            (AXIS, top - 13), feature.title.encode("latin-1", "replace").decode("latin-1"), TEXT
        )
        pen.text((3, top - 2), f"{feature.high:.3g}", TEXT)
        pen.text((3, bottom - 10), f"{feature.low:.3g}", TEXT)
        pen.line(lines[-1], AHEAD)
    end = f"{span / fps:.3g} s"
    pen.text((AXIS, blank.height - FOOT), "0", TEXT)
    pen.text((WIDTH - 6 - pen.textlength(end), blank.height - FOOT), end, TEXT)
    pictures = []
    for step in steps:
        picture = blank.copy()
        for line in lines:
            ImageDraw.Draw(picture).line(line[: step + 1], BEHIND, 2)
        pictures.append(np.asarray(picture))
    return pictures
