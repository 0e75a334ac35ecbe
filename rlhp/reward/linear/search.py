"""Let the answers choose the products. Each round tries one more factor on the likeliest ones so far."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, Dict, Iterator, Sequence

import numpy as np
from scipy import special

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.reward.linear import products
from rlhp.reward.linear.factors import EITHER, FINE, GATES, OFF, ON, SWITCH, Factor, Factors
from rlhp.reward.linear.posterior import Block, Posterior
from rlhp.reward.linear.products import Product
from rlhp.reward.linear.screening import Labelled, Screen

Widths = Dict[Product, float]


class Search(Part):
    """`shares` is the prior's chance that a factor reads each input, of which some `is_past`. The
    memory's marks have those `neighbours`."""

    SCREEN = Screen
    EXPECTED = (0.5, 1.0, 0.5)  # products that matter, of one, two and three factors
    NEW_INPUTS = 5.0  # the weight of the prior's shares, against the factors that are in use
    FEWEST_ROUNDS, MOST_ROUNDS, PASSES = 2, 6, 15  # and passes over the labels after each
    ALIKE = 6.0  # stages that differ too little for the answers to tell, so that one stands for all
    KEPT = 8  # products
    LEAST_ODDS, PROMISING_ODDS = -5.0, -1.0  # log odds for a product to stay, and for another round
    PAST_ODDS = (1.5, -0.5)  # for one that reads the past: if it is new, and if it is not
    TRIED_WIDTH = 1.0  # generous, or the terms that were standing in for a new product never let go
    WEIGHED = (6, 30, 24)  # of one, two and three factors, that are judged exactly
    FIRST_INPUTS, LEADING_INPUTS, PAIRS_EXTENDED = 10, 3, 6  # the breadth of a round
    INPUTS, STAGES = 120, (300, 100)  # that are screened: stages at first, and more in each round
    MENDED, RIVALS = 3, 8  # products in a round; and their rivals for each factor
    MOST_MOVES, MENDING_ODDS = 4, 0.5  # of marks, in turn; and the lead that a change needs

    def __init__(
        self,
        factors: Factors,
        shares: np.ndarray,
        is_past: np.ndarray,
        neighbours: np.ndarray,
        labelled: Labelled,
        rng: np.random.Generator,
    ) -> None:
        self._factors, self._labelled, self._rng = factors, labelled, rng
        self._is_past, self._neighbours = is_past, neighbours
        is_read = np.array([bool(factors.shapes_of(at)) for at in range(len(shares))])
        self._shares = shares * is_read / max(shares @ is_read, 1e-9)
        self._chances: dict[Product, float] = {}  # that each product in use matters

    def run(self, posterior: Posterior, known: Widths, passes: int, seeks: bool = True) -> Widths:
        """Improve the posterior, beginning with the `known` products, beside which it `seeks` others.
        Return those that it ends with."""
        chosen = [x for x in known if all(f.shape in self._factors.shapes_of(f.input) for f in x)]
        posterior.use([self._block(product, known[product]) for product in chosen])
        posterior.improve(passes // 2)
        chosen = self._moved(posterior, chosen)
        if seeks and passes and self._shares.any():
            chosen = self._sought(posterior, chosen)
        chosen = self._keep(posterior, chosen, [])
        posterior.improve(passes // 4)
        chosen = self._moved(posterior, chosen)
        # A reward that reads the past is harder to use elsewhere, so the answers must plainly need it.
        bars = [
            self.PAST_ODDS[x in known] if self._is_past[[f.input for f in x]].any() else -np.inf
            for x in chosen
        ]
        if (posterior.odds < bars).any():
            chosen = self._keep(posterior, chosen, [], bars)
            posterior.improve(passes // 4)
        return {product: block.width for product, block in zip(chosen, posterior.blocks)}

    def _sought(self, posterior: Posterior, chosen: list[Product]) -> list[Product]:
        screen = self.SCREEN(self._labelled, posterior, self._factors, self._odds, self._rng)
        for done in range(self.MOST_ROUNDS):
            self._chances = dict(zip(chosen, special.expit(posterior.odds)))
            screen.offer(self._offers(chosen, is_first=not done))
            chosen = self._mended(posterior, screen, chosen)
            # A fit that lacks a product calls the answers that show it slips, and hardly feels them.
            # So every other round judges by the plain signs of the answers.
            found = self._promising(screen, chosen, is_plain=done % 2 == 0)
            chosen = self._keep(posterior, chosen, found)
            if found:
                posterior.reheat()
            posterior.improve(self.PASSES if found else posterior.SLOW_PASSES)
            has_gained = (posterior.odds[len(chosen) - len(found) :] > self.PROMISING_ODDS).any()
            if done + 1 >= self.FEWEST_ROUNDS and not has_gained:
                break
        return chosen

    def laid_out(self, found: Widths) -> Arrays:
        """The arrays of a basis with these products."""
        arrays = products.laid_out([*found], self._factors)
        middles = products.terms(arrays, self._labelled.inputs).mean(axis=0)
        return {**arrays, "product_middles": middles, "product_widths": np.array([*found.values()])}

    def _odds(self, product: Product) -> float:
        """Before any answer is known. An input that other products rest on is likelier to be read again."""
        uses = [(x, p) for other, p in self._chances.items() if other != product for x in other]
        total, factors = self.NEW_INPUTS + sum(chance for _, chance in uses), self._factors
        odds = self.EXPECTED[len(product) - 1] * math.factorial(len(product))
        for at, _, other in product:
            used = sum(chance for x, chance in uses if (x.input, x.other) == (at, other))
            marks = at - factors.first_mark, other - factors.first_mark
            share = self._shares[at] * (1 if other < 0 else self.ALIKE * factors.other_marks[marks])
            odds *= (self.NEW_INPUTS * share + used) / total / len(factors.shapes_of(at))
        return math.log(odds + 1e-300)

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

    def _drawn(self, chances: np.ndarray, count: int) -> list[int]:
        order = np.argsort(self._rng.exponential(size=len(chances)) / (chances + 1e-30))
        return [at for at in order[:count].tolist() if chances[at]]

    def _plain(self, inputs: Sequence[int]) -> list[Factor]:
        plain = [at for at in inputs if at < self._factors.first_mark]
        return [Factor(at, x) for at in plain for x in self._factors.shapes_of(at) if x != EITHER]

    def _offers(self, chosen: list[Product], is_first: bool) -> list[Factor]:
        """There are too many stages to screen them all. Those that share a mark with one in use are
        likelier to be drawn."""
        first, used = self._factors.first_mark, [factor for product in chosen for factor in product]
        chances = self._factors.other_marks
        near = np.zeros_like(chances)
        for mark, other in ((x.input - first, x.other - first) for x in used if x.other >= 0):
            near[[mark, other]] = near[:, [mark, other]] = 1
        drawn = self._drawn(chances.ravel(), self.STAGES[not is_first])
        drawn += self._drawn((near * chances).ravel(), self.STAGES[1])
        marks = first + np.transpose(np.divmod(drawn, max(1, len(chances)))).astype(int)
        stages = [
            Factor(at, shape, other) for at, other in marks.tolist() for shape in (ON, OFF, SWITCH)
        ]
        inputs = self._drawn(self._shares[:first], self.INPUTS * is_first)
        return used + self._plain([x.input for x in used] + inputs) + stages

    def _mended(self, posterior: Posterior, screen: Screen, chosen: list[Product]) -> list[Product]:
        """The likeliest, each with one factor replaced, added or left out if that fits the answers better.
        Beside the product itself, a slightly better one would seem to add nothing."""
        chosen = list(chosen)
        for at in np.argsort(-posterior.odds)[: self.MENDED].tolist():
            product = chosen[at]
            if self._chances.get(product, 0) < 0.5:
                break
            chance = self._chances.pop(product)
            screen.aim(is_plain=False, without=at)
            parents = [*itertools.combinations(product, len(product) - 1)]
            longer = [product] * (len(product) < products.MOST_FACTORS)
            rivals = _regated([product, *screen.extended(parents + longer, self.RIVALS), *parents])
            weighed = screen.weighed([product, *(x for x in rivals if x and x not in chosen)])
            best = next(iter(weighed))
            if weighed[best][0] > weighed[product][0] + self.MENDING_ODDS:
                chosen[at] = best
                posterior.replace({at: self._block(best, weighed[best][1])})
            self._chances[chosen[at]] = chance
        return chosen

    def _moves(self, chosen: list[Product]) -> Iterator[list[Product]]:
        """The same products, with one mark moved to a neighbour wherever they read it."""
        first = self._factors.first_mark
        marks = {at for x in chosen for f in x if f.other >= 0 for at in (f.input, f.other)}
        for old in sorted(marks):
            for new in (first + np.flatnonzero(self._neighbours[old - first])).tolist():
                moved = [tuple(f.moved(old, new) for f in x) for x in chosen]
                if len(set(moved)) == len(moved) and all(
                    f.input != f.other for x in moved for f in x
                ):
                    yield moved

    def _moved(self, posterior: Posterior, chosen: list[Product]) -> list[Product]:
        """With their marks where those fit the answers best. An agent turns at the very mark, so a small
        error matters. The screen cannot see one: few steps show it, and their answers pass for slips."""
        differences = functools.lru_cache(None)(
            functools.partial(self._labelled.differences, self._factors)
        )

        def changes(moved: list[Product]) -> dict[int, np.ndarray]:
            return {at: differences(x) for at, x in enumerate(moved) if x != chosen[at]}

        def fit_of(moved: list[Product]) -> float:
            return posterior.fit_with(changes(moved))

        for _ in range(self.MOST_MOVES):
            best = max(self._moves(chosen), key=fit_of, default=chosen)
            if fit_of(best) < fit_of(chosen) + self.MENDING_ODDS:
                break
            chosen = [tuple(sorted(x)) for x in best]
            blocks = zip(posterior.blocks, map(differences, chosen))
            posterior.replace(
                {at: x._replace(differences=new) for at, (x, new) in enumerate(blocks)}
            )
        return chosen

    def _promising(self, screen: Screen, chosen: list[Product], is_plain: bool) -> list[Product]:
        screen.aim(is_plain)
        singles = screen.extended([()])
        used = [factor for product in chosen for factor in product]
        inputs = [*dict.fromkeys(factor.input for factor in used)][: self.FIRST_INPUTS // 2]
        inputs += [product[0].input for product in [*singles][: self.LEADING_INPUTS]]
        inputs += self._drawn(self._shares[: self._factors.first_mark], self.FIRST_INPUTS)
        firsts = self._plain([*dict.fromkeys(inputs)][: self.FIRST_INPUTS])
        pairs = screen.extended([(x,) for x in [x for x in firsts if x.shape != FINE] + used])
        parents: list[Product] = [pair for x in chosen for pair in itertools.combinations(x, 2)]
        triples = screen.extended(
            parents[: 2 * self.PAIRS_EXTENDED] + [*pairs][: self.PAIRS_EXTENDED]
        )
        each = (singles, pairs, triples)
        new = [x for some, count in zip(each, self.WEIGHED) for x in _regated([*some][:count])]
        return screen.best_of([x for x in new if x not in chosen])


def _regated(some: Sequence[Product]) -> list[Product]:
    """These, and each with every gate read both ways, since the screen sees one side at a time."""
    both = (tuple(f._replace(shape=EITHER) if f.shape in GATES else f for f in x) for x in some)
    return [*dict.fromkeys([*some, *both])]
