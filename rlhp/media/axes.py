"""The scales of charts. The page and the pictures both draw what is worked out here."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Sequence

import numpy as np

MARGIN = 0.04  # of the values' range, so that no line lies on the frame
MOST_NAMED_OPTIONS = 5
FLOAT32_DIGITS = 7
# Each unit of time: its seconds, the shortest span that it is used for, and its own round numbers.
UNITS = (
    ("days", 86400, 3, ()),
    ("h", 3600, 2, (24, 12, 6, 3, 2)),
    ("min", 60, 2, (30, 15)),
    ("s", 1, 0, ()),
)


@dataclass(frozen=True)
class Axis:
    """`ticks` are places from `low` to `high`, each with a text that no other has."""

    low: float
    high: float
    ticks: list[tuple[float, str]]

    def shares(self, values: np.ndarray) -> np.ndarray:
        return (values - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class TimeAxis(Axis):
    """Its places are steps, each of which lasts `per_step` of the `unit`."""

    unit: str
    per_step: float


def of_numbers(low: float, high: float) -> Axis:
    if high - low <= max(abs(low), abs(high)) * 10**-FLOAT32_DIGITS:
        reach = abs(low) or 1.0
        return Axis(low - reach, low + reach, [(low, f"{low:,.{FLOAT32_DIGITS}g}")])
    margin = MARGIN * (high - low)
    return Axis(low - margin, high + margin, _ticks(low - margin, high + margin))


def of_options(options: Sequence[str]) -> Axis:
    every = math.ceil(len(options) / MOST_NAMED_OPTIONS)
    margin = max(0.2, MARGIN * len(options))
    ticks = [(float(place), name) for place, name in enumerate(options)]
    return Axis(-margin, len(options) - 1 + margin, ticks[::every])


def of_time(steps: int, step_seconds: float | None) -> TimeAxis:
    """Without `step_seconds`, it counts steps."""
    unit, per_step = "steps", 1.0
    rounds: Sequence[int] = ()
    if step_seconds:
        unit, seconds, _, rounds = next(x for x in UNITS if steps * step_seconds >= x[1] * x[2])
        per_step = step_seconds / seconds
    ticks = (
        _ticks(0, steps * per_step, rounds) if step_seconds or steps > 1 else [(0, "0"), (1, "1")]
    )
    placed = [(value / per_step, text) for value, text in ticks]
    placed[-1] = placed[-1][0], f"{placed[-1][1]} {unit}"
    return TimeAxis(0, steps, placed, unit, per_step)


def _ticks(low: float, high: float, rounds: Sequence[int] = ()) -> list[tuple[float, str]]:
    """Three to five multiples of a round number, or else two. The `rounds` are tried first."""
    power = math.floor(math.log10(high - low))
    gaps = [*rounds, *(x * 10.0**k for k in (power, power - 1) for x in (5, 2, 1))]
    each = [(x, range(math.ceil(low / x - 1e-9), math.floor(high / x + 1e-9) + 1)) for x in gaps]
    gap, multiples = next(x for fewest in (3, 2) for x in each if fewest <= len(x[1]) <= 5)
    decimals = 0 if gap in rounds else -math.floor(math.log10(gap) + 1e-9)
    return [(n * gap, text(n * gap, decimals)) for n in multiples]


def text(value: float, decimals: int) -> str:
    """With so many decimals, which are negative for tens and more."""
    value = round(value, decimals) + 0.0  # and no minus before a zero
    if not value:
        return "0"
    size = math.floor(math.log10(abs(value)))
    if -4 <= size < 7:
        return f"{value:,.{max(0, decimals)}f}"
    return f"{value:.{max(0, size + decimals)}e}"


def decimals_for(values: np.ndarray) -> int:
    """Enough to place each among the others to a part in some hundreds, as far as float32 knows it."""
    size = float(np.abs(values).max()) or 1.0
    spread = float(np.ptp(values)) or size / 10**FLOAT32_DIGITS
    finest = FLOAT32_DIGITS - 1 - math.floor(math.log10(size))
    enough = 2 - math.floor(math.log10(spread))
    is_one_more_exact = np.array_equal(
        values.round(enough + 1), values.round(max(finest, enough + 1))
    )
    return min(enough + is_one_more_exact, finest)


def told_apart(values: Sequence[float]) -> list[str]:
    """With three digits, or as many more as it takes. Whole numbers stay whole."""
    size = math.floor(math.log10(max(map(abs, values)) or 1))
    is_whole = all(value == round(value) for value in values)
    fewest = 2 - size if size >= 7 else 0 if is_whole else max(0, 2 - size)
    for decimals in range(fewest, FLOAT32_DIGITS - size):
        texts = [text(value, decimals) for value in values]
        if len(set(texts)) == len(set(values)):
            return texts
    return [text(value, fewest) for value in values]
