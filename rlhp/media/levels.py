"""Which values of an image stand for black and for white.

Cameras give bytes, floats, millimetres or a mixture, and their spaces often declare a range that
they do not use. So the range is chosen by the values themselves.
"""

from __future__ import annotations

from typing import Sequence, Tuple

import numpy as np

Range = Tuple[float, float]
BYTES = (0.0, 255.0)
USUAL_RANGES = ((0.0, 1.0), (-1.0, 1.0), BYTES)
LEAST_SPAN = 1 / 8  # of a range, that values must cover to be read by it
MARGIN = 0.05  # of a range, by which they may overshoot it
FEW_LEVELS = 16
MOST_LOOKED_AT = 2**18  # values


def views(channels: int) -> list[list[int]]:
    """The channels that belong together: each three are colours, and each that is left is alone."""
    colours = channels // 3 * 3
    triples = [[first, first + 1, first + 2] for first in range(0, colours, 3)]
    return triples + [[channel] for channel in range(colours, channels)]


def used_by(values: np.ndarray) -> Range:
    """The range of its finite values. Depth sensors mark a pixel without a reading by a huge one,
    which does not count."""
    sample = values.ravel()[:: values.size // MOST_LOOKED_AT | 1]
    distinct = np.unique(np.append(sample, [values.min(), values.max()])).astype(float)
    distinct = distinct[np.isfinite(distinct)]
    if len(distinct) > FEW_LEVELS and distinct[-1] > max(BYTES[1], distinct[-2] / LEAST_SPAN):
        distinct = distinct[:-1]
    return (float(distinct[0]), float(distinct[-1])) if len(distinct) else (0.0, 0.0)


def holds(levels: Range, used: Range) -> bool:
    margin = MARGIN * (levels[1] - levels[0])
    return levels[0] - margin <= used[0] and used[1] <= levels[1] + margin


def is_dim(levels: Range, used: Range, least_span: float = LEAST_SPAN) -> bool:
    """A blank picture is not: it has no contrast to lose."""
    return 0 < used[1] - used[0] < least_span * (levels[1] - levels[0])


def fitting(
    used: Range, declared: Sequence[Range] = (), least_span: float = LEAST_SPAN
) -> Range | None:
    """The first declared or usual range that keeps the contrast of such values."""
    ranges = (*declared, *USUAL_RANGES)
    return next((x for x in ranges if holds(x, used) and not is_dim(x, used, least_span)), None)


def as_bytes(
    values: np.ndarray, black: float | np.ndarray, white: float | np.ndarray
) -> np.ndarray:
    black, gain = scaling(black, white)
    return np.clip((values.astype(np.float32) - black) * gain, 0, 255).astype(np.uint8)


def scaling(black: float | np.ndarray, white: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What to take from a value, and what to multiply it by then."""
    span = np.subtract(white, black)
    return np.asarray(black, np.float32), np.asarray(255 / np.where(span, span, 1), np.float32)
