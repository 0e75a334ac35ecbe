"""Terms for what no simple term can say: smooth functions of up to three inputs at once.

A *factor* is one input, read as a straight line, as a plane with its neighbour, as a gate that is on or
off, or as a broad or a fine curve. A curve is a few cosines across the input's range, so with Gaussian
weights it is a Gaussian process. A *product* is every way to multiply one column of each of its factors.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple, Sequence, Tuple

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.operations import NUMPY, Operations
from rlhp.core.parts import Part

LINE, ON, OFF, BROAD, FINE, PLANE = range(6)
MOST_FACTORS = 3


class Factor(NamedTuple):
    input: int
    shape: int


Product = Tuple[Factor, ...]  # in the order of their inputs


class Products(Part):
    """The factors that some steps' inputs, `[steps, inputs]`, can give. A column of one is
    `(offset + slope * t + wave * cos(frequency * t))`, where t runs from 0 to 1 across the input's range.
    An input that `has_neighbour` is of one kind with the next."""

    # Half waves across the range, at which a curve's power has fallen to 1 / e.
    WAVES = {BROAD: 2.5, FINE: 6.0}
    FAINTEST = 0.1  # of that power, for a cosine that is kept
    MOST_COLUMNS = 64  # of a product

    def __init__(self, inputs: np.ndarray, is_gate: np.ndarray, has_neighbour: np.ndarray) -> None:
        least, most = inputs.min(axis=0), inputs.max(axis=0)
        low, high = np.quantile(inputs, [0.003, 0.997], axis=0)
        self._lows, highs = np.where(high > low, low, least), np.where(high > low, high, most)
        self.varies = highs - self._lows > 1e-5 * np.maximum(abs(least), abs(most))
        self._gains = 1 / np.where(self.varies, highs - self._lows, np.inf)
        self._is_gate = is_gate | ((inputs == least) | (inputs == most)).all(axis=0)
        is_graded = self.varies & ~self._is_gate
        self._starts_plane = has_neighbour & is_graded & np.roll(is_graded, -1)
        places = ((inputs - self._lows) * self._gains).clip(0, 1)
        # Where an input has both signs, its zero means something, as a velocity's does.
        zeros = -self._lows * self._gains
        self._zeros = np.where((zeros > 0) & (zeros < 1), zeros, places.mean(axis=0))
        self._slopes = 1 / np.sqrt(np.square(places - self._zeros).mean(axis=0) + 0.01)

    def factors_of(self, index: int) -> list[Factor]:
        shapes = [ON, OFF] if self._is_gate[index] else [LINE, BROAD, FINE]
        shapes += [PLANE] if self._starts_plane[index] else []
        return [Factor(index, shape) for shape in shapes] if self.varies[index] else []

    def columns_of(self, factor: Factor) -> np.ndarray:
        """`[columns, 4]`: the offset, the slope, the wave and the frequency."""
        if factor.shape == PLANE:
            lines = [self.columns_of(Factor(factor.input + at, LINE)) for at in (0, 1)]
            return np.concatenate(lines) / np.sqrt(2)
        if factor.shape in self.WAVES:
            scale = self.WAVES[factor.shape]
            waves = np.arange(int(scale * np.sqrt(-np.log(self.FAINTEST))) + 1)
            powers = np.exp(-((waves / scale) ** 2)) * np.where(waves, 1, 0.5)
            sizes = np.sqrt(np.where(waves, 2, 1) * powers / powers.sum())
            return np.column_stack([0 * waves, 0 * waves, sizes, np.pi * waves])
        slope = self._slopes[factor.input]
        line = {LINE: (-slope * self._zeros[factor.input], slope), ON: (0, 2), OFF: (2, -2)}
        return np.array([[*line[factor.shape], 0, 0]], float)

    def laid_out(self, products: Sequence[Product]) -> Arrays:
        """What `terms` needs. `products` and `product_sizes` say which terms are whose."""
        starts: dict[Factor, int] = {}
        columns, sources, terms, sizes = [np.array([[1.0, 0, 0, 0]])], [0], [], []
        for factor in dict.fromkeys(itertools.chain(*products)):
            starts[factor] = len(sources)
            columns.append(self.columns_of(factor))
            sources += [
                factor.input + at * (factor.shape == PLANE) for at in range(len(columns[-1]))
            ]
        table = np.concatenate(columns).astype(np.float32)
        strengths = np.where(table[:, 2] > 0, table[:, 2], 1)
        for product in products:
            ranges = [starts[x] + np.arange(len(self.columns_of(x))) for x in product]
            ranges += [np.zeros(1, int)] * (MOST_FACTORS - len(product))
            each = np.reshape(np.meshgrid(*ranges, indexing="ij"), (MOST_FACTORS, -1))
            strongest = np.argsort(-strengths[each].prod(axis=0), kind="stable")
            terms.append(each[:, strongest[: self.MOST_COLUMNS]])
            sizes.append(terms[-1].shape[1])
        padded = [[*x, *[(-1, -1)] * (MOST_FACTORS - len(x))] for x in products]
        return {
            "products": np.array(padded, int).reshape(-1, MOST_FACTORS, 2),
            "product_sizes": np.array(sizes, int),
            "product_terms": np.hstack([np.zeros((MOST_FACTORS, 0), int), *terms]),
            "factor_inputs": np.array(sources),
            "factor_ranges": np.array([self._lows[sources], self._gains[sources]], np.float32),
            "factor_columns": table.T.copy(),
        }


def without_any() -> Arrays:
    """The arrays of a basis that has no products."""
    empty: Arrays = {"product_middles": np.zeros(0, np.float32), "product_widths": np.zeros(0)}
    return {**Products(np.zeros((1, 1)), *np.zeros((2, 1), bool)).laid_out([]), **empty}


def products_in(arrays: Arrays) -> list[Product]:
    return [tuple(Factor(*x) for x in row if x[0] >= 0) for row in arrays["products"].tolist()]


def factor_values(arrays: Arrays, inputs: Any, ops: Operations = NUMPY) -> Any:
    """`[steps, columns]`. The first column is 1."""
    (lows, gains), (offsets, slopes, waves, frequencies) = (
        arrays["factor_ranges"],
        arrays["factor_columns"],
    )
    places = ops.clip((ops.columns(inputs, arrays["factor_inputs"]) - lows) * gains, 0.0, 1.0)
    return offsets + slopes * places + waves * ops.cos(frequencies * places)


def terms(arrays: Arrays, inputs: Any, ops: Operations = NUMPY) -> Any:
    """`[steps, terms]`."""
    values = factor_values(arrays, inputs, ops)
    first, second, third = (ops.columns(values, which) for which in arrays["product_terms"])
    return first * second * third
