"""Quick, rough evidence for very many products, from some steps of the newest labels."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

import numpy as np

from rlhp.core.parts import Part
from rlhp.reward.linear import products
from rlhp.reward.linear.posterior import Posterior, gains
from rlhp.reward.linear.products import Product, Products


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
        inputs = self.inputs[rows.astype(int).ravel()]
        return Labelled(inputs, 0 * counts + steps, self.lengths[clips], sides.reshape(-1, 2))

    def differences(self, factors: Products, product: Product) -> np.ndarray:
        """`[labels, terms]`, of the clips' summed terms, each less its mean."""
        terms = products.terms(factors.laid_out([product]), self.inputs)
        sums = np.add.reduceat(terms - terms.mean(axis=0), np.cumsum(self.counts) - self.counts)
        sums = sums * (self.lengths / self.counts)[:, None]
        return sums[self.sides[:, 0]] - sums[self.sides[:, 1]]


class Screen(Part):
    """It tries the factors of the first of some `inputs`. `odds` gives a product's prior log odds."""

    INPUTS, LABELS, STEPS = 200, 400, 16  # that it looks at
    SKETCH = 32  # random directions that stand for all of the answers' precision
    PARENT_TERMS, CHILDREN = 16, 4  # the strongest of a product that is extended; the best it gives
    ADDED, TRIED_ODDS = 4, -4.0  # products that are tried in a round, and their least log odds

    def __init__(
        self,
        labelled: Labelled,
        posterior: Posterior,
        is_plain: bool,
        factors: Products,
        inputs: Sequence[int],
        odds: Callable[[Product], float],
        rng: np.random.Generator,
    ) -> None:
        self._labelled = labelled = labelled.thinned(self.LABELS, self.STEPS)
        self._posterior, self._factors, self._odds = posterior, factors, odds
        self._pulls, self._precision = posterior.residuals(self.LABELS, is_plain)
        count, clips = len(self._pulls), len(labelled.counts)
        sketch = rng.standard_normal((self.SKETCH, count)) @ np.linalg.cholesky(self._precision).T
        signs = np.zeros((count, clips))
        signs[np.arange(count)[:, None], labelled.sides] = 1, -1
        readers = np.vstack([self._pulls, sketch / math.sqrt(self.SKETCH)]) @ signs
        readers *= labelled.lengths / labelled.counts
        # So that they read each term less its mean.
        self._readers = (readers - readers.mean(axis=1, keepdims=True)).astype(np.float32)

        self._all = [x for at in inputs[: self.INPUTS] for x in factors.factors_of(at)]
        arrays = factors.laid_out([(factor,) for factor in self._all])
        values = products.factor_values(arrays, labelled.inputs)[:, 1:]
        self._values = values.reshape(clips, labelled.counts[0], -1)
        self._starts = np.cumsum(arrays["product_sizes"]) - arrays["product_sizes"]
        self._own_odds = np.array([odds((factor,)) for factor in self._all])

    def extended(self, parents: Sequence[Product]) -> dict[Product, float]:
        """The best that have one more factor, best first, with the log odds that they would have if
        their terms were independent."""
        found: dict[Product, float] = {}
        for parent in dict.fromkeys(parents):
            terms = products.terms(self._factors.laid_out([parent]), self._labelled.inputs)
            terms = terms[:, : self.PARENT_TERMS].reshape(*self._values.shape[:2], -1)
            sums = terms.swapaxes(1, 2) @ self._values
            read = (self._readers @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])
            each = gains(
                read[0], np.square(read[1:]).sum(axis=0), self._posterior.BLOCK_WIDTHS[:-1]
            )
            scores = np.add.reduceat(each.sum(axis=1), self._starts, 1).max(axis=0) + self._own_odds
            scores += self._odds(parent) if parent else 0
            used = {factor.input for factor in parent}
            best = [at for at in np.argsort(-scores).tolist() if self._all[at].input not in used]
            found.update(
                {
                    tuple(sorted((*parent, self._all[at]))): scores[at]
                    for at in best[: self.CHILDREN]
                }
            )
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def best_of(self, candidates: Sequence[Product]) -> list[Product]:
        """One after another, each given those before it."""
        blocks = {x: self._labelled.differences(self._factors, x) for x in candidates}
        pulls, precision = self._pulls, self._precision
        found: list[Product] = []
        while blocks and len(found) < self.ADDED:
            weighed = {}
            for product, x in blocks.items():
                precisions, axes = np.linalg.eigh(x.T @ precision @ x)
                about = pulls @ x @ axes, precisions.clip(0), self._odds(product)
                weighed[product] = self._posterior.weigh(*about)
            best, *others = sorted(weighed, key=weighed.__getitem__, reverse=True)
            (odds, width), x = weighed[best], blocks[best]
            if odds < self.TRIED_ODDS:
                break
            found.append(best)
            blocks = {product: blocks[product] for product in others[: len(others) // 2]}
            reach = precision @ x
            gain = reach @ np.linalg.inv(np.eye(x.shape[1]) / width + x.T @ reach)
            pulls, precision = pulls - gain @ (x.T @ pulls), precision - gain @ reach.T
        return found
