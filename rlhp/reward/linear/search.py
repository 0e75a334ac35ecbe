"""Let the answers choose the products. Each round tries one more factor on the likeliest ones so far."""

from __future__ import annotations

import itertools
import math
from typing import Any, Dict

import numpy as np
from scipy import special

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.reward.linear import products
from rlhp.reward.linear.posterior import Block, Posterior
from rlhp.reward.linear.products import FINE, Product, Products
from rlhp.reward.linear.screening import Labelled, Screen

Widths = Dict[Product, float]


class Search(Part):
    """`shares` is the prior's chance that a factor reads each input, of which some `is_past`."""

    SCREEN = Screen
    EXPECTED = (0.5, 1.0, 0.5)  # products that matter, of one, two and three factors
    NEW_INPUTS = 5.0  # the weight of the prior's shares, against the factors that are in use
    FEWEST_ROUNDS, MOST_ROUNDS, PASSES = 2, 6, 15  # and passes over the labels after each
    KEPT = 8  # products
    LEAST_ODDS, PROMISING_ODDS = -5.0, -1.0  # log odds for a product to stay, and for another round
    PAST_ODDS = (1.5, -0.5)  # for one that reads the past: if it is new, and if it is not
    TRIED_WIDTH = 1.0  # generous, or the terms that were standing in for a new product never let go
    WEIGHED = (6, 30, 24)  # of one, two and three factors, that are judged exactly
    FIRST_INPUTS, LEADING_INPUTS, PAIRS_EXTENDED = 10, 3, 6  # the breadth of a round

    def __init__(
        self,
        factors: Products,
        shares: np.ndarray,
        is_past: np.ndarray,
        labelled: Labelled,
        rng: np.random.Generator,
    ) -> None:
        self._factors, self._labelled, self._rng = factors, labelled, rng
        self._is_past = is_past
        self._shares = shares * factors.varies / max(shares @ factors.varies, 1e-9)
        self._chances: dict[Product, float] = {}  # that each product in use matters

    def run(self, posterior: Posterior, known: Widths, passes: int) -> Widths:
        """Improve the posterior, beginning with the `known` products. Return those that it ends with."""
        chosen = [x for x in known if all(f in self._factors.factors_of(f.input) for f in x)]
        posterior.use([self._block(product, known[product]) for product in chosen])
        posterior.improve(passes // 2)
        for done in range(self.MOST_ROUNDS if passes and self._shares.any() else 0):
            self._chances = dict(zip(chosen, special.expit(posterior.odds)))
            # A fit that lacks a product calls the answers that show it slips, and hardly feels them.
            # So every other round judges by the plain signs of the answers.
            found = self._promising(posterior, chosen, is_plain=done % 2 == 0)
            chosen = self._keep(posterior, chosen, found)
            if found:
                posterior.reheat()
            posterior.improve(self.PASSES if found else posterior.SLOW_PASSES)
            has_gained = (posterior.odds[len(chosen) - len(found) :] > self.PROMISING_ODDS).any()
            if done + 1 >= self.FEWEST_ROUNDS and not has_gained:
                break
        chosen = self._keep(posterior, chosen, [])
        posterior.improve(passes // 4)
        # A reward that reads the past is harder to use elsewhere, so the answers must plainly need it.
        bars = [
            self.PAST_ODDS[x in known] if self._is_past[[f.input for f in x]].any() else -np.inf
            for x in chosen
        ]
        if (posterior.odds < bars).any():
            chosen = self._keep(posterior, chosen, [], bars)
            posterior.improve(passes // 4)
        return {product: block.width for product, block in zip(chosen, posterior.blocks)}

    def laid_out(self, found: Widths) -> Arrays:
        """The arrays of a basis with these products."""
        arrays = self._factors.laid_out([*found])
        middles = products.terms(arrays, self._labelled.inputs).mean(axis=0)
        return {**arrays, "product_middles": middles, "product_widths": np.array([*found.values()])}

    def _odds(self, product: Product) -> float:
        """Before any answer is known. An input that other products rest on is likelier to be read again."""
        uses = [
            (x.input, p) for other, p in self._chances.items() if other != product for x in other
        ]
        total = self.NEW_INPUTS + sum(chance for _, chance in uses)
        odds = self.EXPECTED[len(product) - 1] * math.factorial(len(product))
        for factor in product:
            used = sum(chance for at, chance in uses if at == factor.input)
            shapes = len(self._factors.factors_of(factor.input))
            odds *= (self.NEW_INPUTS * self._shares[factor.input] + used) / total / shapes
        return math.log(odds)

    def _block(self, product: Product, width: float) -> Block:
        return Block(self._labelled.differences(self._factors, product), self._odds(product), width)

    def _keep(
        self, posterior: Posterior, chosen: list[Product], new: list[Product], bars: Any = -np.inf
    ) -> list[Product]:
        stays = posterior.odds > np.maximum(bars, self.LEAST_ODDS)
        best = [at for at in np.argsort(-posterior.odds) if stays[at]]
        kept = {chosen[at]: posterior.blocks[at] for at in best[: self.KEPT]}
        blocks = [block._replace(odds=self._odds(product)) for product, block in kept.items()]
        posterior.use([*blocks, *(self._block(product, self.TRIED_WIDTH) for product in new)])
        return [*kept, *new]

    def _promising(
        self, posterior: Posterior, chosen: list[Product], is_plain: bool
    ) -> list[Product]:
        """Extending a part of a chosen product also tries others in place of one of its factors."""
        drawn = np.argsort(self._rng.exponential(size=len(self._shares)) / (self._shares + 1e-12))
        about = self._factors, drawn.tolist(), self._odds
        screen = self.SCREEN(self._labelled, posterior, is_plain, *about, self._rng)
        singles = screen.extended([()])
        used = [factor for product in chosen for factor in product]
        inputs = [*dict.fromkeys(factor.input for factor in used)][: self.FIRST_INPUTS // 2]
        inputs += [product[0].input for product in [*singles][: self.LEADING_INPUTS]]
        inputs = [*dict.fromkeys(inputs + drawn.tolist())][: self.FIRST_INPUTS]
        firsts = [x for at in inputs for x in self._factors.factors_of(at) if x.shape != FINE]
        pairs = screen.extended([(factor,) for factor in firsts + used])
        parents: list[Product] = [pair for x in chosen for pair in itertools.combinations(x, 2)]
        triples = screen.extended(
            parents[: 2 * self.PAIRS_EXTENDED] + [*pairs][: self.PAIRS_EXTENDED]
        )
        each = (singles, pairs, triples)
        new = [
            [x for x in some if x not in chosen][:count] for some, count in zip(each, self.WEIGHED)
        ]
        return screen.best_of([*itertools.chain(*new)])
