"""What products are made of: the ways to read one input, or two neighbouring ones.

A *factor* reads its input as a straight line, as a plane with its neighbour, as a gate that is on or off,
or as a broad or a fine curve. A curve is a few cosines across the input's range, so with Gaussian weights
it is a Gaussian process. A feature may also be read as a surface over it and its neighbour, and as the
rise of a curve or a surface during the step. Two marks of the memory are read as a gate, or as
the moments at which that gate switches.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from rlhp.core.parts import Part

LINE, ON, OFF, BROAD, FINE, PLANE, EITHER, SURFACE, RISE, SURFACE_RISE, SWITCH = range(11)
GATES = (ON, OFF, EITHER)


class Factor(NamedTuple):
    """With an `other` input, it reads the stage that those two marks give: see `Recall`."""

    input: int
    shape: int
    other: int = -1

    @property
    def inputs(self) -> set[int]:
        return {self.input, self.input + (self.shape in (PLANE, SURFACE, SURFACE_RISE))}

    def moved(self, old: int, new: int) -> Factor:
        """From one mark to another."""
        first, other = (new if at == old else at for at in (self.input, self.other))
        return Factor(first, self.shape, other)


class Wave(NamedTuple):
    """`offset + slope * t + size * cos(frequency * t)`, where t runs from 0 to 1 as the input goes from
    `low` to `low + 1 / gain`. If there is an input `less`, that is taken off first."""

    input: int = 0
    less: int = -1
    low: float = 0.0
    gain: float = 0.0
    offset: float = 0.0
    slope: float = 0.0
    size: float = 0.0
    frequency: float = 0.0


ONE, ZERO = Wave(offset=1.0), Wave()


class Column(NamedTuple):
    """`first * second - third * fourth`. Its `strength` is its size beside the factor's others."""

    strength: float
    first: Wave
    second: Wave = ONE
    third: Wave = ZERO
    fourth: Wave = ZERO


class Factors(Part):
    """Those that some steps' inputs, `[steps, inputs]`, can give. `kinds` names the kind of each input,
    and begins with the features and their changes. The last inputs are marks, of these `kin`, and
    then whether the step misses each."""

    # Half waves across the range, at which a curve's power has fallen to 1 / e.
    WAVES = {BROAD: 2.5, FINE: 6.0}
    FAINTEST = 0.1  # of that power, for a cosine that is kept
    # Of a surface: the half waves at which its power begins to fall, and the most that it has; how
    # steeply that falls, and for a rise; and the share of it that a wave across both inputs keeps.
    SURFACE_WAVES, MOST_WAVES, ORDERS, TWISTS = 1.5, 4, (2.5, 3.0), 0.3
    FAINTEST_OF_SURFACE = 0.003
    SWITCH_SIZE = 10.0  # one switch, in steps of another factor
    MOST_COLUMNS = 64  # of a product
    PLANAR = ("features", "changes", "done")
    # The prior's chance that a stage's other mark is the start, one of its own kin, or any other.
    OTHER_MARKS = (0.45, 0.45, 0.1)

    def __init__(self, inputs: np.ndarray, kinds: np.ndarray, kin: np.ndarray) -> None:
        least, most = inputs.min(axis=0), inputs.max(axis=0)
        low, high = np.quantile(inputs, [0.003, 0.997], axis=0)
        self._lows, highs = np.where(high > low, low, least), np.where(high > low, high, most)
        self.varies = highs - self._lows > 1e-5 * np.maximum(abs(least), abs(most))
        self._gains = 1 / np.where(self.varies, highs - self._lows, np.inf)
        self._is_gate = ((inputs == least) | (inputs == most)).all(axis=0)
        is_graded = self.varies & ~self._is_gate & np.isin(kinds, self.PLANAR)
        self._starts_plane = is_graded & np.roll(is_graded, -1) & (kinds == np.roll(kinds, -1))
        places = ((inputs - self._lows) * self._gains).clip(0, 1)
        # Where an input has both signs, its zero means something, as a velocity's does.
        zeros = -self._lows * self._gains
        self._zeros = np.where((zeros > 0) & (zeros < 1), zeros, places.mean(axis=0))
        self._slopes = 1 / np.sqrt(np.square(places - self._zeros).mean(axis=0) + 0.01)
        self._features = count = int(np.sum(kinds == "features"))
        changes = np.sqrt(np.square(inputs[:, count : 2 * count]).mean(axis=0))
        self._paces = np.maximum(changes * self._gains[:count], 1e-3)
        self.first_mark = len(kinds) - 2 * len(kin)
        self.other_marks = self._chances_of_others(kin)
        self._columns: dict[Factor, list[Column]] = {}

    def _chances_of_others(self, kin: np.ndarray) -> np.ndarray:
        """`[marks, marks]`. The start is never a stage's first mark."""
        is_new = ~np.eye(len(kin), dtype=bool) & (kin[:, None] >= 0)
        is_start, is_kin = is_new & (kin < 0), is_new & (kin == kin[:, None])
        kinds = is_start, is_kin, is_new & ~is_start & ~is_kin
        each = [x / np.maximum(1, x.sum(axis=1, keepdims=True)) for x in kinds]
        return np.tensordot(self.OTHER_MARKS, each, 1)

    def shapes_of(self, index: int) -> list[int]:
        if index >= self.first_mark or not self.varies[index]:
            return [*GATES, SWITCH] * bool(index > self.first_mark)
        if self._is_gate[index]:
            return [*GATES]
        is_feature, has_plane = index < self._features, bool(self._starts_plane[index])
        planar = [PLANE] + [SURFACE, SURFACE_RISE] * is_feature
        return [LINE, BROAD, FINE] + [RISE] * is_feature + planar * has_plane

    def columns_of(self, factor: Factor) -> list[Column]:
        if factor not in self._columns:
            self._columns[factor] = self._new_columns(factor)
        return self._columns[factor]

    def _new_columns(self, factor: Factor) -> list[Column]:
        index, shape, other = factor
        wave = Wave(index, -1, self._lows[index], self._gains[index])
        if shape in GATES:
            gate = wave if other < 0 else Wave(other, index, 0.0, 1.0)
            size = np.sqrt(2) if shape == EITHER else 2.0
            on, off = gate._replace(slope=size), gate._replace(offset=size, slope=-size)
            return [Column(1.0, x) for x in {ON: [on], OFF: [off], EITHER: [on, off]}[shape]]
        if shape == SWITCH:
            marks, off = len(self.other_marks), Wave(other, index, 0.0, 1.0, 1.0, -1.0)
            reached, left = (
                Wave(at + marks, -1, 0.0, 1.0, self.SWITCH_SIZE, -self.SWITCH_SIZE)
                for at in (index, other)
            )
            both = [
                Column(1.0, reached, off),
                Column(1.0, left, off._replace(offset=0.0, slope=1.0)),
            ]
            return both[: 1 if other == self.first_mark else 2]
        if shape == LINE:
            return [Column(1.0, self._line(index, 1.0))]
        if shape == PLANE:
            return [Column(1.0, self._line(at, 0.5**0.5)) for at in (index, index + 1)]
        if shape in self.WAVES:
            return [Column(x.size, x) for x in self._curve(index, shape)]
        return self._surface(sorted(factor.inputs), is_rise=shape != SURFACE)

    def _surface(self, inputs: list[int], is_rise: bool) -> list[Column]:
        """Its spectrum is Matérn's, so a slope or a bowl costs little evidence and a peak is possible."""
        counts = np.array([*itertools.product(range(self.MOST_WAVES + 1), repeat=len(inputs))])
        squares, order = np.square(counts).sum(axis=1), self.ORDERS[is_rise]
        powers = (1 + squares / self.SURFACE_WAVES**2) ** -order
        powers *= np.where(np.count_nonzero(counts, axis=1) > 1, self.TWISTS, 1)
        seen = powers * squares if is_rise else powers
        kept = np.flatnonzero(seen > self.FAINTEST_OF_SURFACE * seen.max())
        sizes = np.sqrt(powers / powers[kept].sum() * 2.0 ** np.count_nonzero(counts, axis=1))
        columns = [
            Column(sizes[at], *map(self._cosine, inputs, counts[at], (sizes[at], 1.0)))
            for at in kept
        ]
        return self._rises(columns) if is_rise else columns

    def _cosine(self, index: int, count: int, size: float) -> Wave:
        return Wave(index, -1, self._lows[index], self._gains[index], 0, 0, size, np.pi * count)

    def _line(self, index: int, size: float) -> Wave:
        slope, place = size * self._slopes[index], (self._lows[index], self._gains[index])
        return Wave(index, -1, *place, -slope * self._zeros[index], slope)

    def _curve(self, index: int, shape: int) -> list[Wave]:
        waves = np.arange(int(self.WAVES[shape] * np.sqrt(-np.log(self.FAINTEST))) + 1)
        powers = np.exp(-((waves / self.WAVES[shape]) ** 2)) * np.where(waves, 1, 0.5)
        sizes = np.sqrt(np.where(waves, 2, 1) * powers / powers.sum())
        return [self._cosine(index, at, size) for at, size in enumerate(sizes)]

    def _rises(self, columns: list[Column]) -> list[Column]:
        """Of about the size 1 together, at the features' usual pace."""
        strengths = [
            x.strength * np.hypot(*(w.frequency * self._paces[w.input] for w in x[1:3]))
            for x in columns
        ]
        gain, rises = np.sqrt(2) / np.linalg.norm(strengths), []
        for strength, (_, first, second, _, _) in zip(strengths, columns):
            now = first._replace(size=gain * first.size), second
            was = (x._replace(less=x.input + self._features) for x in now)
            rises.append(Column(gain * strength, *now, *was))
        return rises
