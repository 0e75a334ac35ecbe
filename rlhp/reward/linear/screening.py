"""Quick, rough evidence for very many products, from some steps of the newest labels."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

import numpy as np

from rlhp.core.operations import Operations
from rlhp.core.parts import Part
from rlhp.reward.linear import products
from rlhp.reward.linear.factors import Factor, Factors
from rlhp.reward.linear.posterior import Posterior, gains
from rlhp.reward.linear.products import Product

# Inputs lie column by column here, since each product reads only a few of them.
_BY_COLUMN = Operations(columns=lambda x, which: x.T[which].T)


class Labelled(NamedTuple):
    """`inputs`, `[steps, inputs]`, has so many `counts` of steps from each clip, evenly spread over its
    `lengths`. `sides`, `[labels, 2]`, has each label's two clips."""

    inputs: np.ndarray
    counts: np.ndarray
    lengths: np.ndarray
    sides: np.ndarray

    def thinned(self, labels: int, steps: int) -> Labelled:
        """The first labels, with the same number of steps from each of their clips."""
        clips, sides = np.unique(self.sides[:labels], return_inverse=True)
        counts, starts = self.counts[clips], (np.cumsum(self.counts) - self.counts)[clips]
        steps = min(steps, counts.max())
        rows = starts[:, None] + (np.arange(steps) + 0.5) / steps * counts[:, None]
        inputs = self.inputs.T.take(rows.astype(int).ravel(), 1).T
        return Labelled(inputs, 0 * counts + steps, self.lengths[clips], sides.reshape(-1, 2))

    def terms(self, factors: Factors, some: Sequence[Product]) -> tuple[np.ndarray, np.ndarray]:
        """`[steps, terms]`, and how many of those each product has."""
        arrays = products.laid_out(some, factors)
        return products.terms(arrays, self.inputs, _BY_COLUMN), arrays["product_sizes"]

    def differences(self, factors: Factors, product: Product) -> np.ndarray:
        """`[labels, terms]`, of the clips' summed terms, each less its mean."""
        terms, _ = self.terms(factors, [product])
        sums = np.add.reduceat(terms, np.cumsum(self.counts) - self.counts)
        sums = (sums / self.counts[:, None] - sums.sum(axis=0) / len(terms)) * self.lengths[:, None]
        return sums[self.sides[:, 0]] - sums[self.sides[:, 1]]


class Screen(Part):
    """It tries each factor that it is offered. `odds` gives a product's prior log odds."""

    LABELS, STEPS = 400, 12  # that it looks at
    AT_ONCE = 64  # factors, whose terms take several times their own room to work out
    SKETCH = 32  # random directions that stand for all of the answers' precision
    PARENT_TERMS, CHILDREN = 16, 4  # the strongest of a product that is extended; the best it gives
    ADDED, TRIED_ODDS = 4, -4.0  # products that are tried in a round, and their least log odds

    def __init__(
        self,
        labelled: Labelled,
        posterior: Posterior,
        factors: Factors,
        odds: Callable[[Product], float],
        rng: np.random.Generator,
    ) -> None:
        self._labelled = labelled.thinned(self.LABELS, self.STEPS)
        self._posterior, self._factors, self._odds, self._rng = posterior, factors, odds, rng
        self._offered: list[Factor] = []
        self._shape = len(self._labelled.counts), self._labelled.counts[0], -1
        self._values: list[np.ndarray] = []  # `[clips, steps, terms]`, of some factors each
        self._sizes: np.ndarray = np.zeros(0, int)
        self._differences: dict[Product, np.ndarray] = {}

    def offer(self, factors: Sequence[Factor]) -> None:
        known = set(self._offered)
        new = [factor for factor in dict.fromkeys(factors) if factor not in known]
        for some in (new[at : at + self.AT_ONCE] for at in range(0, len(new), self.AT_ONCE)):
            values, sizes = self._labelled.terms(self._factors, [(factor,) for factor in some])
            self._values.append(np.ascontiguousarray(values).reshape(self._shape))
            self._offered, self._sizes = self._offered + some, np.append(self._sizes, sizes)
        self._own_odds = np.array([self._odds((factor,)) for factor in self._offered])

    def aim(self, is_plain: bool, without: int | None = None) -> None:
        """At what the posterior now leaves unexplained, or would `without` that block."""
        labelled = self._labelled
        self._pulls, self._precision = self._posterior.residuals(self.LABELS, is_plain, without)
        count = len(self._pulls)
        sketch = self._rng.standard_normal((self.SKETCH, count))
        sketch = sketch @ np.linalg.cholesky(self._precision).T
        signs = np.zeros((count, len(labelled.counts)))
        signs[np.arange(count)[:, None], labelled.sides] = 1, -1
        readers = np.vstack([self._pulls, sketch / math.sqrt(self.SKETCH)]) @ signs
        readers *= labelled.lengths / labelled.counts
        # So that they read each term less its mean.
        self._readers = (readers - readers.mean(axis=1, keepdims=True)).astype(np.float32)

    def extended(self, parents: Sequence[Product], children: int = 0) -> dict[Product, float]:
        """The best that have one more factor, best first, with the log odds that they would have if
        their terms were independent."""
        found: dict[Product, float] = {}
        starts, widths = np.cumsum(self._sizes) - self._sizes, self._posterior.BLOCK_WIDTHS[:-1]
        for parent in dict.fromkeys(parents):
            terms, _ = self._labelled.terms(self._factors, [parent])
            terms = np.ascontiguousarray(terms[:, : self.PARENT_TERMS]).reshape(self._shape)
            sums = (terms.swapaxes(1, 2) @ values for values in self._values)
            read = np.concatenate([np.tensordot(self._readers, x, 1) for x in sums], 2)
            each = gains(read[0], np.square(read[1:]).sum(axis=0), widths)
            scores = np.add.reduceat(each.sum(axis=1), starts, 1).max(axis=0) + self._own_odds
            scores += self._odds(parent) if parent else 0
            used, best = set().union(*(factor.inputs for factor in parent)), []
            for at in np.argsort(-scores).tolist():
                best += [at] * used.isdisjoint(self._offered[at].inputs)
                if len(best) == (children or self.CHILDREN):
                    break
            found.update({tuple(sorted((*parent, self._offered[at]))): scores[at] for at in best})
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def _block(self, product: Product) -> np.ndarray:
        if product not in self._differences:
            self._differences[product] = self._labelled.differences(self._factors, product)
        return self._differences[product]

    def weighed(self, candidates: Sequence[Product]) -> dict[Product, tuple[float, float]]:
        """The log odds that each matters, and its width, best first."""
        found = {}
        for product in candidates:
            x = self._block(product)
            precisions, axes = np.linalg.eigh(x.T @ self._precision @ x)
            about = self._pulls @ x @ axes, precisions.clip(0), self._odds(product)
            found[product] = self._posterior.weigh(*about)
        return dict(sorted(found.items(), key=lambda item: -item[1][0]))

    def best_of(self, candidates: Sequence[Product]) -> list[Product]:
        """One after another, each given those before it. It must then be aimed anew."""
        found: list[Product] = []
        while candidates and len(found) < self.ADDED:
            weighed = self.weighed(candidates)
            best, *others = weighed
            (odds, width), x = weighed[best], self._block(best)
            if odds < self.TRIED_ODDS:
                break
            found.append(best)
            candidates, reach = others[: len(others) // 2], self._precision @ x
            gain = reach @ np.linalg.inv(np.eye(x.shape[1]) / width + x.T @ reach)
            self._pulls = self._pulls - gain @ (x.T @ self._pulls)
            self._precision = self._precision - gain @ reach.T
        return found
