"""What the answers say about the weights of a linear reward, by expectation propagation (Minka 2001).

An answer is the sign of `differences @ weights` plus noise, a tie if that is small, or a slip. A weight
is drawn from a mixture of Gaussians of very different widths, so most are near zero and a few are not.
Each of those factors is replaced by the Gaussian, its site, that has the same effect on the whole.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from rlhp.feedback.answers import Habits

WIDTHS = 10.0 ** np.arange(-4, 1)  # the variances that a weight may be drawn with
COMMONER = 2.0  # how many times as many weights reach a width as the next wider one
PRIOR_STRENGTH = 2.0  # how firmly a group keeps to its first mixture
DAMPING = 0.3


class Evidence(NamedTuple):
    """`differences`, `[labels, weights]`, are of two clips' summed terms. `answers` are 0, 1 and 2 for
    right, equal and left."""

    differences: np.ndarray
    answers: np.ndarray

    def only(self, which: Any) -> Evidence:
        return Evidence(*(array[which] for array in self))

    def followed_by(self, other: Evidence | None) -> Evidence:
        return Evidence(*map(np.concatenate, zip(self, other))) if other else self


class Posterior(NamedTuple):
    """`samples`, `[members, weights]`, have the posterior's mean. `fit` sums the logarithm of each
    answer's chance given the others. It is on the high side, since they all chose the weights' widths."""

    samples: np.ndarray
    fit: float


def log_odds(draws: np.ndarray) -> np.ndarray:
    """That a quantity is above zero, from `[draws, ...]` of it."""
    scores = draws.mean(axis=0) / (draws.std(axis=0) + 1e-12)
    return special.log_ndtr(scores) - special.log_ndtr(-scores)


class _Gaussian:
    """Over the weights, with precision `diag(1 / variances) + rows.T @ rows`."""

    def __init__(self, variances: np.ndarray, rows: np.ndarray) -> None:
        # Its covariance is `diag(_diagonal) + _sign * _root.T @ _root`, by the smaller inverse.
        if len(rows) < len(variances):
            inner = np.eye(len(rows)) + (rows * variances) @ rows.T
            self._root = np.linalg.inv(np.linalg.cholesky(inner)) @ (rows * variances)
            self._diagonal, self._sign = variances, -1
        else:
            self._root = np.linalg.inv(np.linalg.cholesky(np.diag(1 / variances) + rows.T @ rows))
            self._diagonal, self._sign = 0 * variances, 1

    def times(self, x: np.ndarray) -> np.ndarray:
        """`x`, `[..., weights]`, times the covariance."""
        return x * self._diagonal + self._sign * (x @ self._root.T) @ self._root

    def variances(self, x: np.ndarray | None = None) -> np.ndarray:
        """Of each weight, or of `x @ weights`."""
        if x is None:
            return self._diagonal + self._sign * np.square(self._root).sum(axis=0)
        return np.square(x) @ self._diagonal + self._sign * np.square(self._root @ x.T).sum(axis=0)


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
    means: np.ndarray, variances: np.ndarray, mixtures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The moments of each weight under its prior, and the chance of each width, `[weights, widths]`."""
    total = variances[:, None] + WIDTHS
    logs = np.log(mixtures) - 0.5 * (np.log(total) + means[:, None] ** 2 / total)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    each = means[:, None] * WIDTHS / total
    mean = (chances * each).sum(axis=1)
    spreads = variances[:, None] * WIDTHS / total + (each - mean[:, None]) ** 2
    return mean, (chances * spreads).sum(axis=1), chances


class _Sites:
    def __init__(self, precisions: np.ndarray, least: float) -> None:
        self.precisions, self.shifts, self._least = precisions, 0 * precisions, least

    def without(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cavities: these moments, each with its own site taken out."""
        rest = 1 / np.maximum(1 / variances - self.precisions, 1e-6)
        return rest * (means / variances - self.shifts), rest

    def move(self, cavity: tuple[np.ndarray, np.ndarray], *wanted: np.ndarray) -> None:
        """Towards the sites that give the wanted moments. A site may not widen its cavity."""
        precisions = np.maximum(1 / wanted[1] - 1 / cavity[1], self._least)
        shifts = wanted[0] * (precisions + 1 / cavity[1]) - cavity[0] / cavity[1]
        self.precisions = self.precisions + DAMPING * (precisions - self.precisions)
        self.shifts = self.shifts + DAMPING * (shifts - self.shifts)


def _first_mixtures(sizes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """`[groups, widths]`: the chance of each width."""
    widest = expected / np.maximum(sizes, 1)
    reach = np.minimum(0.9, widest[:, None] * COMMONER ** np.arange(len(WIDTHS))[::-1])
    reach[:, 0] = 1
    return np.maximum(-np.diff(reach, append=0), 1e-3 * reach)


def infer(
    evidence: Evidence,
    habits: Habits,
    sizes: np.ndarray,
    expected: np.ndarray,
    members: int,
    passes: int,
    rng: np.random.Generator,
) -> Posterior:
    """The weights come in groups of those `sizes`, in each of which so many are `expected` to be large.
    Each group learns its own mixture."""
    mixtures = first = _first_mixtures(sizes, expected)
    group = np.repeat(np.arange(len(sizes)), sizes)
    widths = (first @ WIDTHS)[group]
    # Two clips that differ in every way are also judged by much that the terms lack.
    x = evidence.differences / (np.sqrt(np.square(evidence.differences) @ widths) + 1e-9)[:, None]
    of_answers, of_weights = _Sites(np.zeros(len(x)), 0.0), _Sites(1 / widths, 0.5 / WIDTHS[-1])
    for done in range(passes + 1):
        rows = x * np.sqrt(of_answers.precisions)[:, None]
        whole = _Gaussian(1 / of_weights.precisions, rows)
        mean = whole.times(of_weights.shifts + of_answers.shifts @ x)
        cavity = of_answers.without(x @ mean, np.maximum(whole.variances(x), 1e-12))
        *moments, likelihoods = _given_answers(*cavity, evidence.answers, habits)
        if done == passes:
            break
        of_answers.move(cavity, *moments)
        cavity = of_weights.without(mean, whole.variances())
        *moments, chances = _given_prior(*cavity, mixtures[group])
        of_weights.move(cavity, *moments)
        counts = PRIOR_STRENGTH * first * np.sqrt(np.maximum(sizes, 1))[:, None]
        np.add.at(counts, group, chances)
        mixtures = counts / counts.sum(axis=1, keepdims=True)
    pushes = rng.standard_normal((members, len(mean))) * np.sqrt(of_weights.precisions)
    spread = whole.times(pushes + rng.standard_normal((members, len(rows))) @ rows)
    return Posterior(mean + spread - spread.mean(axis=0), float(np.log(likelihoods).sum()))
