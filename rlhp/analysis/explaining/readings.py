"""The shapes that an explanation is made of. A *reading* is one way to look at a quantity, and a *term*
is a curve of one: always the same, or one curve in some steps and another in the rest, or a surface."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from rlhp.analysis.explaining.quantities import Quantity

# The value; the rise of a curve of it; the size of its change; its distance from another; and the
# mean square of all the action's numbers.
LEVEL, PROGRESS, CHANGE, GAP, EFFORT = "level", "progress", "change", "gap", "effort"
KNOTS = {LEVEL: 13, PROGRESS: 9, CHANGE: 4, GAP: 2, EFFORT: 2}
SURFACE_KNOTS = 8
STEPS_PER_KNOT = 12
ROUND_STEPS = 15  # across a span, at least
TAIL = 0.005  # of the steps, beyond a curve's last knot
MOST_OPTIONS = 24  # the commonest ones


@dataclass(frozen=True, eq=False)
class Reading:
    """Its curve runs over `values`."""

    kind: str
    of: tuple[Quantity, ...]
    values: np.ndarray

    @property
    def is_choice(self) -> bool:
        return self.kind == LEVEL and bool(self.of[0].options)

    @property
    def signal(self) -> np.ndarray:
        """One number for each step, which goes up or down with most of its curves."""
        return self.values - self.of[0].before if self.kind == PROGRESS else self.values

    def knots(self, inside: np.ndarray, most: int = 0) -> np.ndarray:
        """Across the steps `inside`: halfway between even and equally filled stretches."""
        values = self.values[inside]
        distinct, counts = np.unique(values, return_counts=True)
        if self.is_choice:
            return np.sort(distinct[np.argsort(-counts)[:MOST_OPTIONS]])
        count = max(2, min(most or KNOTS[self.kind], len(values) // STEPS_PER_KNOT))
        filled = np.quantile(values, np.linspace(TAIL, 1 - TAIL, count))
        if len(distinct) <= count:
            return distinct
        if filled[0] == filled[-1]:
            return distinct[[0, -1]]
        return (filled + np.linspace(filled[0], filled[-1], count)) / 2

    def at(self, knots: np.ndarray) -> np.ndarray:
        """`[steps, knots]`: times a curve's heights at the knots, they give its height at each step."""
        if self.is_choice:
            return (self.values[:, None] == knots).astype(np.float32)
        return hats(self.values, knots)

    def columns(self, knots: np.ndarray) -> np.ndarray:
        """As `at`, for its worth at each step."""
        before = self.of[0].before
        if self.kind == PROGRESS and before is not None:
            return self.at(knots) - hats(before, knots)
        return self.at(knots)


def hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Those of a line that bends at the knots, and goes straight on beyond them."""
    if len(knots) < 2:
        return np.ones((len(values), 1), np.float32)
    left = np.clip(np.searchsorted(knots, values) - 1, 0, len(knots) - 2)
    share = (values - knots[left]) / np.diff(knots)[left]
    columns, steps = np.zeros((len(values), len(knots)), np.float32), np.arange(len(values))
    columns[steps, left], columns[steps, left + 1] = 1 - share, share
    return columns


def levels(quantities: Sequence[Quantity]) -> list[Reading]:
    return [Reading(LEVEL, (x,), x.values) for x in quantities if np.ptp(x.values)]


def motions(quantities: Sequence[Quantity]) -> list[Reading]:
    found = []
    for x in quantities:
        if x.before is not None and (x.values != x.before).any():
            change = x.values != x.before if x.options else np.abs(x.values - x.before)
            found.append(Reading(CHANGE, (x,), change.astype(float)))
            found += [] if x.options or x.is_action else [Reading(PROGRESS, (x,), x.values)]
    return found


def relations(quantities: Sequence[Quantity]) -> list[Reading]:
    """Two features can be near each other only if either is sometimes the larger."""
    numbers = [x for x in quantities if not x.options and len(np.unique(x.values)) > 2]
    seen = [x for x in numbers if x.before is not None and not x.is_action]
    found = [
        Reading(GAP, (one, other), np.abs(one.values - other.values))
        for one, other in itertools.combinations(seen, 2)
        if one.unit == other.unit and 0.1 < np.mean(one.values > other.values) < 0.9
    ]
    done = [x for x in numbers if x.is_action]
    if len(done) > 1:
        squares = [np.square(x.values / np.abs(x.values).max()) for x in done]
        found.append(Reading(EFFORT, tuple(done), np.mean(squares, axis=0)))
    return found


@dataclass(frozen=True, eq=False)
class Term:
    """With a second reading, `by`, it has one curve for the steps `inside` a stretch of that one's
    values and another for the rest; or without such a stretch, it is a surface over both."""

    reading: Reading
    by: Reading | None = None
    inside: np.ndarray | None = None

    @property
    def is_surface(self) -> bool:
        return self.by is not None and self.inside is None

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self.reading.of + (self.by.of if self.by else ())

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for x in self.quantities for name in x.features))

    def pieces(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each curve, the steps that it is for and its knots."""
        everywhere = np.ones(len(self.reading.values), bool)
        masks = [everywhere] if self.inside is None else [self.inside, ~self.inside]
        return [(mask, self.reading.knots(mask)) for mask in masks]

    def axes(self) -> list[tuple[Reading, np.ndarray]]:
        """Of a surface, each with its knots."""
        assert self.by
        everywhere = np.ones(len(self.by.values), bool)
        return [(x, x.knots(everywhere, SURFACE_KNOTS)) for x in (self.reading, self.by)]

    def columns(self) -> np.ndarray:
        """`[steps, heights]`, each with the mean 0."""
        if self.is_surface:
            one, other = (reading.columns(knots) for reading, knots in self.axes())
            columns = (one[:, :, None] * other[:, None]).reshape(len(one), -1)
        else:
            each = [self.reading.columns(knots) * mask[:, None] for mask, knots in self.pieces()]
            columns = np.hstack(each)
        return columns - columns.mean(axis=0)

    def displaces(self, other: Term) -> bool:
        """Whether the two would say too much about the same thing to be read side by side."""
        if other.reading is self.reading:
            return True
        if not self.by or not {*other.quantities} <= {*self.quantities}:
            return False
        if other.reading is self.by and not other.by:
            is_switch = self.reading.kind != PROGRESS and len(np.unique(self.by.values)) == 2
            return self.is_surface or is_switch
        return bool(other.by) or other.reading.kind != CHANGE


def rounded(value: float, span: float) -> str:
    """To a round step that suits the `span` of such values, since more digits would only seem exact."""
    most = (span or abs(value) or 1) / ROUND_STEPS
    unit = 10.0 ** math.floor(math.log10(most))
    step = unit * max(x for x in (1, 5) if x * unit <= most * 1.001)
    return f"{round(value / step) * step:g}" if abs(value) > most else "0"
