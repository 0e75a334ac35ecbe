"""Terms for what no simple term can say: smooth functions of a few inputs at once.

A *product* is every way to multiply one column of each of its `factors`, of which it has up to three.
"""

from __future__ import annotations

import itertools
from typing import Any, Sequence, Tuple

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.operations import NUMPY, Operations
from rlhp.reward.linear.factors import ONE, ZERO, Column, Factor, Factors

MOST_FACTORS = 3

Product = Tuple[Factor, ...]  # sorted


def laid_out(products: Sequence[Product], factors: Factors) -> Arrays:
    """What `terms` needs. `products` and `product_sizes` say which terms are whose."""
    columns = {x: factors.columns_of(x) for x in itertools.chain(*products)}
    every = [Column(1.0, ONE), *itertools.chain(*columns.values())]
    compound = [*dict.fromkeys(x[1:] for x in every if x[2:] != (ONE, ZERO, ZERO))]
    waves = [*dict.fromkeys([x.first for x in every] + [*itertools.chain(*compound)])]
    numbers: dict[Any, int] = {(x, ONE, ZERO, ZERO): at for at, x in enumerate(waves)}
    numbers.update({x: len(waves) + at for at, x in enumerate(compound)})
    numbered = {k: np.array([numbers[x[1:]] for x in side]) for k, side in columns.items()}
    strengths = {k: np.array([x.strength for x in side]) for k, side in columns.items()}
    terms = []
    for product in products:
        each: np.ndarray = np.ones(1)
        for factor in product:
            each = each[..., None] * strengths[factor]
        strongest = (-each.ravel()).argsort(kind="stable")[: factors.MOST_COLUMNS]
        terms.append(np.zeros((MOST_FACTORS, len(strongest)), int))
        for row, factor, at in zip(terms[-1], product, np.unravel_index(strongest, each.shape)[1:]):
            row[:] = numbered[factor][at]
    padded = [[*x, *[(-1, -1, -1)] * (MOST_FACTORS - len(x))] for x in products]
    parts = [[numbers[wave, ONE, ZERO, ZERO] for wave in x] for x in compound]
    return {
        "products": np.array(padded, int).reshape(-1, MOST_FACTORS, 3),
        "product_sizes": np.array([x.shape[1] for x in terms], int),
        "product_terms": np.hstack([np.zeros((MOST_FACTORS, 0), int), *terms]),
        "wave_inputs": np.array([x[:2] for x in waves], int).T.copy(),
        "waves": np.array([x[2:] for x in waves], np.float32).T.copy(),
        "compounds": np.array(parts, int).reshape(-1, 4).T.copy(),
    }


def without_any() -> Arrays:
    """The arrays of a basis that has no products."""
    empty: Arrays = {"product_middles": np.zeros(0, np.float32), "product_widths": np.zeros(0)}
    nothing = Factors(np.zeros((1, 0)), np.zeros(0, str), np.zeros(0, int))
    return {**laid_out([], nothing), **empty}


def products_in(arrays: Arrays) -> list[Product]:
    return [tuple(Factor(*x) for x in row if x[0] >= 0) for row in arrays["products"].tolist()]


def _columns(arrays: Arrays, inputs: Any, ops: Operations) -> Any:
    """`[steps, columns]`, of all the factors. The first is 1."""
    (read, less), (lows, gains, offsets, slopes, sizes, frequencies) = (
        arrays["wave_inputs"],
        arrays["waves"],
    )
    x = ops.columns(inputs, read)
    if (less >= 0).any():
        x = x - ops.columns(inputs, less.clip(0)) * (less >= 0).astype(np.float32)
    places = ops.clip((x - lows) * gains, 0.0, 1.0)
    waves = offsets + slopes * places + sizes * ops.cos(frequencies * places)
    if not arrays["compounds"].size:
        return waves
    first, second, third, fourth = (ops.columns(waves, which) for which in arrays["compounds"])
    return ops.join([waves, first * second - third * fourth])


def terms(arrays: Arrays, inputs: Any, ops: Operations = NUMPY) -> Any:
    """`[steps, terms]`."""
    columns = _columns(arrays, inputs, ops)
    used = [which for which in arrays["product_terms"] if which.any()]
    first, *others = (ops.columns(columns, which) for which in used or arrays["product_terms"][:1])
    for other in others:
        first = first * other
    return first
