"""What the answers say about the weights of a linear reward, by expectation propagation (Minka 2001).

An answer depends on `differences @ weights` as the answer model says. A simple term's weight is drawn
from a mixture of Gaussians of very different widths, so most are near zero and a few are not. Each of
those factors is replaced by the Gaussian, its site, that has the same effect on the whole. The weights
of a product's terms share one Gaussian, whose width is likewise uncertain.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import numpy as np
from scipy import linalg, special

from rlhp.core.parts import Part
from rlhp.feedback.answers import AnswerModel, Habits


class Evidence(NamedTuple):
    """`differences`, `[labels, weights]`, are of two clips' summed terms. `answers` are 0, 1 and 2 for
    right, equal and left."""

    differences: np.ndarray
    answers: np.ndarray

    def only(self, which: Any) -> Evidence:
        return Evidence(*(array[which] for array in self))

    def followed_by(self, other: Evidence | None) -> Evidence:
        return Evidence(*map(np.concatenate, zip(self, other))) if other else self


class Block(NamedTuple):
    """A product's `differences`, `[labels, terms]`, the log `odds` that it matters before any answer is
    known, and the `width` that it starts with."""

    differences: np.ndarray
    odds: float
    width: float = 0.01


def log_odds(draws: np.ndarray) -> np.ndarray:
    """That a quantity is above zero, from `[draws, ...]` of it."""
    scores = draws.mean(axis=0) / (draws.std(axis=0) + 1e-12)
    return special.log_ndtr(scores) - special.log_ndtr(-scores)


class _Gaussian:
    """Over the weights, with precision `diag(1 / variances) + rows.T @ rows`."""

    def __init__(self, variances: np.ndarray, rows: np.ndarray) -> None:
        # Its covariance is `diag(_diagonal) + _sign * _root.T @ _root`, by the smaller inverse.
        if len(rows) < len(variances):
            scaled = rows * np.sqrt(variances)
            inner, right = np.eye(len(rows)) + scaled @ scaled.T, rows * variances
            self._diagonal, self._sign = variances, -1
        else:
            inner, right = np.diag(1 / variances) + rows.T @ rows, np.eye(len(variances))
            self._diagonal, self._sign = 0 * variances, 1
        lower = np.linalg.cholesky(inner)
        self._root = linalg.solve_triangular(lower, right, lower=True) if len(rows) else right

    def times(self, x: np.ndarray) -> np.ndarray:
        """`x`, `[..., weights]`, times the covariance."""
        return x * self._diagonal + self._sign * (x @ self._root.T) @ self._root

    def variances(self, x: np.ndarray | None = None) -> np.ndarray:
        """Of each weight, or of `x @ weights`."""
        if x is None:
            return self._diagonal + self._sign * np.square(self._root).sum(axis=0)
        return np.square(x) @ self._diagonal + self._sign * np.square(self._root @ x.T).sum(axis=0)

    def covariance(self, some: slice) -> np.ndarray:
        return (
            np.diag(self._diagonal[some]) + self._sign * self._root[:, some].T @ self._root[:, some]
        )


def _given_answers(
    means: np.ndarray, variances: np.ndarray, answers: np.ndarray, habits: Habits
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments of each difference once its answer is known, and the chance that the answer had."""
    spread = np.sqrt(variances + habits.noise**2)
    chance = np.choose(answers, habits._replace(noise=spread).chances(means, special.ndtr))
    said = [np.choose(answers, column) for column in zip(*habits.said())]
    edges, jumps = (means - np.array([[-1], [1]]) * habits.tie) / spread, np.diff(said, axis=0)
    densities = jumps * np.exp(-0.5 * edges**2) / (math.sqrt(2 * math.pi) * chance)
    slope = densities.sum(axis=0) / spread
    bend = -(densities * edges).sum(axis=0) / spread**2 - slope**2
    return means + variances * slope, variances + variances**2 * bend, chance


def _given_prior(
    means: np.ndarray, variances: np.ndarray, widths: np.ndarray, mixtures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments of each weight under its prior, and the chance of each width, `[weights, widths]`."""
    total = variances[:, None] + widths
    logs = np.log(mixtures) - 0.5 * (np.log(total) + means[:, None] ** 2 / total)
    chances = special.softmax(logs, axis=1)
    each = means[:, None] * widths / total
    mean = (chances * each).sum(axis=1)
    spreads = variances[:, None] * widths / total + (each - mean[:, None]) ** 2
    return mean, (chances * spreads).sum(axis=1), chances


def gains(pulls: np.ndarray, precisions: np.ndarray, widths: Any) -> np.ndarray:
    """`[widths, ...]`: by how many nats a new weight of each width would raise the evidence, if the
    answers pull at it so hard, and would fix it with that precision."""
    widths = np.reshape(widths, (-1, *[1] * pulls.ndim)).astype(pulls.dtype)
    scales = 1 + widths * precisions
    return 0.5 * (widths * pulls**2 / scales - np.log(scales))


class _Sites:
    def __init__(self, precisions: np.ndarray, least: Any, damping: float) -> None:
        self.precisions, self.shifts = precisions, 0 * precisions
        self._least, self._damping = least, damping

    def without(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cavities: these moments, each with its own site taken out."""
        rest = 1 / np.maximum(1 / variances - self.precisions, 1e-6)
        return rest * (means / variances - self.shifts), rest

    def move(self, cavity: tuple[np.ndarray, np.ndarray], *wanted: np.ndarray) -> None:
        """Towards the sites that give the wanted moments. A site may not widen its cavity."""
        precisions = np.maximum(1 / wanted[1] - 1 / cavity[1], self._least)
        shifts = wanted[0] * (precisions + 1 / cavity[1]) - cavity[0] / cavity[1]
        self.precisions = self.precisions + self._damping * (precisions - self.precisions)
        self.shifts = self.shifts + self._damping * (shifts - self.shifts)


class Posterior(Part):
    """The simple terms come in groups of those `sizes`, in each of which so many are `expected` to be
    large, and some of which `is_outsized`. Each group learns its own mixture, and the answer `model` its
    labellers' habits. The terms at `base` are expected to matter most, and to count in their own
    direction. Call `improve` before anything is read.

    A lead is measured in its label's `units`: the deviation that the prior expects of it. `leads` has
    the mean and the variance of each, given all the other answers, and `chances` that of each answer.
    """

    WIDTHS = 10.0 ** np.arange(-4, 1)  # the variances that a simple term's weight may be drawn with
    # An outsized term has these further widths, and their shares of the widest.
    OUTSIZED_WIDTHS, OUTSIZED_SHARES = (10.0, 100.0), (0.3, 0.1)
    BASE_WEIGHT, BASE_SPREAD = 3.0, 1.0  # the mean and the deviation of a base reward's weight
    COMMONER = 2.0  # how many times as many weights reach a width as the next wider one
    PRIOR_STRENGTH = 2.0  # how firmly a group keeps to its first mixture
    BLOCK_WIDTHS = np.array([0.02, 0.15, 1.0, 6.0])  # of a product that matters
    MISFIT, LEAST_UNIT = 0.07, 0.05  # of a label's unit; and of the usual unit
    PLAIN_LEAD, PLAIN_NOISE = 0.3, 0.2  # see `residuals`
    FIRST_MISFIT, FIRST_SLIPS = 0.4, 0.02  # the second is a share of the labeller's
    DAMPING = 0.3
    SLOW_PASSES = 3  # the products' widths and the habits move once in so many passes,
    COOLING_PASSES = 15  # and the habits only after so many

    def __init__(
        self,
        evidence: Evidence,
        labellers: Sequence[str],
        model: AnswerModel,
        sizes: np.ndarray,
        expected: np.ndarray,
        is_outsized: np.ndarray,
        base: np.ndarray,
    ) -> None:
        self._model, self._labellers = model, labellers
        self._answers, self._sizes = evidence.answers, sizes
        usual, self._group = (
            self._first_mixtures(sizes, expected),
            np.repeat(np.arange(len(sizes)), sizes),
        )
        widths = (usual @ self.WIDTHS)[self._group]
        outsized = np.outer(usual[:, -1] * is_outsized, self.OUTSIZED_SHARES) + 1e-30
        self._mixtures = self._first = np.hstack([usual, outsized])
        self._widths = np.concatenate([self.WIDTHS, self.OUTSIZED_WIDTHS])
        widths[base], self._base = self.BASE_SPREAD**2, base
        # Two clips that differ in every way are also judged by much that the terms lack.
        units = np.sqrt(np.square(evidence.differences) @ widths)
        model.unit = float(np.median(units[units > 0])) if units.any() else 1.0
        self.units = np.maximum(units, self.LEAST_UNIT * model.unit)
        self._passes = 0
        self._take_habits()
        self._simple = evidence.differences / self.units[:, None]
        self._of_answers = _Sites(np.zeros(len(self.units)), 0.0, self.DAMPING)
        widest = np.where(is_outsized, self._widths[-1], self.WIDTHS[-1])[self._group]
        self._of_weights = _Sites(1 / widths, 0.5 / widest, self.DAMPING)
        self._hold_base()
        self.use([])

    def _hold_base(self) -> None:
        sites, precision = self._of_weights, self.BASE_SPREAD**-2
        sites.precisions[self._base], sites.shifts[self._base] = (
            precision,
            precision * self.BASE_WEIGHT,
        )

    def _first_mixtures(self, sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """`[groups, widths]`: the chance of each width."""
        widest = expected / np.maximum(sizes, 1)
        reach = np.minimum(
            0.9, widest[:, None] * self.COMMONER ** np.arange(len(self.WIDTHS))[::-1]
        )
        reach[:, 0] = 1
        return np.maximum(-np.diff(reach, append=0), 1e-3 * reach + 1e-30)

    def use(self, blocks: Sequence[Block]) -> None:
        """These products, in place of any others. `blocks` then follows their widths, and `odds` the
        log odds that each matters."""
        self.blocks, self.odds = list(blocks), np.array([block.odds for block in blocks])
        self._x = np.hstack([self._simple, *(x.differences / self.units[:, None] for x in blocks)])
        edges = np.cumsum([len(self._group), *(x.differences.shape[1] for x in blocks)]).tolist()
        self._spans = [*map(slice, edges[:-1], edges[1:])]

    def replace(self, blocks: dict[int, Block]) -> None:
        """These take the places, and at first the odds, of the products with their numbers."""
        odds = self.odds
        self.use([blocks.get(at, block) for at, block in enumerate(self.blocks)])
        self.odds = odds
        self.improve(self.SLOW_PASSES)

    def reheat(self) -> None:
        """Let the answers that were taken for slips count again, for a while."""
        self._passes = self.COOLING_PASSES // 3

    def improve(self, passes: int) -> None:
        simple = np.s_[: len(self._group)]
        for done in range(passes + 1):
            self._solve()
            variances = np.maximum(self._whole.variances(self._x), 1e-12)
            self.leads = self._of_answers.without(self._x @ self.mean, variances)
            *moments, self.chances = _given_answers(*self.leads, self._answers, self._habits)
            if done == passes:
                return
            self._of_answers.move(self.leads, *moments)
            cavity = self._of_weights.without(self.mean[simple], self._whole.variances()[simple])
            *moments, shares = _given_prior(*cavity, self._widths, self._mixtures[self._group])
            self._of_weights.move(cavity, *moments)
            self._hold_base()
            counts = (
                self.PRIOR_STRENGTH * self._first * np.sqrt(np.maximum(self._sizes, 1))[:, None]
            )
            np.add.at(counts, self._group, shares)
            self._mixtures = counts / counts.sum(axis=1, keepdims=True)
            self._passes += 1
            if self._passes <= self.COOLING_PASSES:
                self._take_habits()
            if done % self.SLOW_PASSES == self.SLOW_PASSES - 1:
                self._move_blocks()
                if self._passes > self.COOLING_PASSES:
                    self._learn_habits()

    def _learn_habits(self) -> None:
        sizes, (means, variances) = self.units / self._model.unit, self.leads
        variances = (variances + self.MISFIT**2) * sizes**2
        self._model.learn(self._labellers, self._answers, means * sizes, variances)
        self._take_habits()

    def _take_habits(self) -> None:
        habits, sizes = self._model.habits_of(self._labellers), self.units / self._model.unit
        # Calling answers slips can lead to a wrong reward that confirms itself. So at first every
        # answer counts, through much noise, which has only one optimum.
        heat = max(0.0, 1 - self._passes / self.COOLING_PASSES)
        noise = np.hypot(
            habits.noise / sizes, self.MISFIT * (self.FIRST_MISFIT / self.MISFIT) ** heat
        )
        usual = np.minimum(habits.slips, self._model.usual.slips)  # a doubted labeller stays so
        slips = habits.slips - usual * (1 - self.FIRST_SLIPS**heat)
        self._habits = habits._replace(noise=noise, tie=habits.tie / sizes, slips=slips)

    def _solve(self) -> None:
        widths = [np.full(x.differences.shape[1], x.width) for x in self.blocks]
        self._variances = np.concatenate([1 / self._of_weights.precisions, *widths])
        self._rows = self._x * np.sqrt(self._of_answers.precisions)[:, None]
        self._whole, shifts = (
            _Gaussian(self._variances, self._rows),
            self._of_answers.shifts @ self._x,
        )
        shifts[: len(self._group)] += self._of_weights.shifts
        self.mean = self._whole.times(shifts)

    def _move_blocks(self) -> None:
        for index, (block, span) in enumerate(zip(self.blocks, self._spans)):
            variances, axes = np.linalg.eigh(self._whole.covariance(span))
            variances = variances.clip(1e-9 * block.width, block.width)
            pulls = self.mean[span] @ axes / variances
            odds, width = self.weigh(pulls, 1 / variances - 1 / block.width, block.odds)
            self.odds[index] = odds
            self.blocks[index] = block._replace(width=math.sqrt(block.width * width))

    def weigh(self, pulls: np.ndarray, precisions: np.ndarray, odds: float) -> tuple[float, float]:
        """The log odds that a product matters, and the width that stands for all that it may have."""
        each = gains(pulls, precisions, self.BLOCK_WIDTHS).sum(axis=1) - math.log(
            len(self.BLOCK_WIDTHS)
        )
        odds += special.logsumexp(each)
        width = math.exp(special.softmax(each) @ np.log(self.BLOCK_WIDTHS))
        return odds, max(1e-6, special.expit(odds) * width)

    def residuals(
        self, count: int, is_plain: bool, without: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the first labels: how hard each answer pulls at its lead, and the precision with which
        they would fix a change of the leads that today's terms could not make up for. If it
        `is_plain`, each answer is taken for a noisy reading of a lead of one size. One block may be
        left out."""
        sites, x, units = self._of_answers, self._x[:count], self.units[:count]
        pulls = (sites.shifts - sites.precisions * (self._x @ self.mean))[:count]
        # An answer that pulls has curvature too, even where its site was allowed none.
        noises = 1 / (np.maximum(sites.precisions[:count], 0.5 * pulls**2) + 1e-6)
        noises = np.full(len(x), self.PLAIN_NOISE**2) if is_plain else noises
        span, variances = (
            np.s_[:0] if without is None else self._spans[without],
            self._variances.copy(),
        )
        variances[span] = 0
        precision = np.linalg.inv(np.diag(noises) + (x * variances) @ x.T)
        pulls = pulls + precision @ (x[:, span] @ self.mean[span])
        if is_plain:
            pulls = precision @ (self.PLAIN_LEAD * (self._answers[:count] - 1))
        return pulls / units, precision / np.outer(units, units)

    def fit_with(self, blocks: dict[int, np.ndarray]) -> float:
        """The log chance of all the answers, if these blocks had other differences and the same weights."""
        means, variances = self.leads
        for at, differences in blocks.items():
            change = differences - self.blocks[at].differences
            means = means + change @ self.mean[self._spans[at]] / self.units
        return float(np.log(_given_answers(means, variances, self._answers, self._habits)[2]).sum())

    def samples(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """`[count, weights]`, which have the posterior's mean."""
        pushes = rng.standard_normal((count, len(self.mean))) / np.sqrt(self._variances)
        pushes += rng.standard_normal((count, len(self._rows))) @ self._rows
        spread = self._whole.times(pushes)
        return self.mean + spread - spread.mean(axis=0)
