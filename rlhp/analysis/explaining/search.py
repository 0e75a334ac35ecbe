"""Find a few terms whose sum is close to a reward, above all in what it gives to whole clips."""

from __future__ import annotations

import itertools
from typing import NamedTuple, Sequence

import numpy as np

from rlhp.analysis.explaining.readings import EFFORT, GAP, LEVEL, Reading, Term

# The share of the reward's variance that a term must account for: the harder to say, the more.
PLAIN_COST, RELATION_COST, CONDITION_COST, SURFACE_COST = 0.003, 0.006, 0.02, 0.08
RIDGE = 0.003  # keeps terms that are alike from growing large and cancelling out
# Of single steps' variance beside the clips'. In the search they tell terms apart that go together. In
# the end they hardly count, since answers are about clips, and say nothing of what cancels out there.
STEP_WEIGHT, LAST_STEP_WEIGHT = 0.5, 0.002
STEP_ROWS, STEPS_PER_CLIP = 5000, 4  # that are fitted; and that tell as much as a clip
MOST_TERMS, MOST_ROUNDS, TRIED_READINGS, TRIED_PAIRS = 10, 24, 8, 5
SCREENING_BINS, STRETCH_BINS, SMALLEST_STRETCH = 6, 20, 0.03


class Fitted(NamedTuple):
    """Each member's `heights` for the term's columns, `[heights, members]`."""

    term: Term
    heights: np.ndarray


class _Prepared(NamedTuple):
    """`rows` are orthonormal. `to_heights` turns their weights into those of the term's columns."""

    term: Term
    rows: np.ndarray
    to_heights: np.ndarray


def binned(values: np.ndarray, count: int) -> np.ndarray:
    """The number of each value's bin. Bins are about equally full."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= count:
        return places
    return np.digitize(values, np.quantile(values, np.arange(1, count) / count))


def spread_between(bins: np.ndarray, values: np.ndarray) -> float:
    """The sum of squares that the bins' means account for."""
    return float((np.bincount(bins, values) ** 2 / np.maximum(np.bincount(bins), 1)).sum())


class Search:
    """`rewards` are `[members, steps]`, of clips that begin at `starts`. They may be only a part of a
    reward, whose returns have the sum of squares `whole`. Plain terms are added first, the best one each
    time, and then those of two readings too. A term that others make needless goes."""

    def __init__(self, rewards: np.ndarray, starts: np.ndarray, whole: float) -> None:
        self._rewards = (rewards - rewards.mean(axis=1, keepdims=True)).T
        self._mean, self._starts = self._rewards.mean(axis=1), starts
        self._lengths = np.diff(starts, append=len(self._mean))
        self._some = np.random.default_rng(0).permutation(len(self._mean))[:STEP_ROWS]
        self._squares = np.square(np.add.reduceat(self._mean, starts)).sum()
        self._dearness = max(1.0, whole / (self._squares or 1))

    def _weigh_steps(self, weight: float) -> None:
        squares = np.square(self._mean[self._some]).sum()
        self._step_gain = np.sqrt(weight * self._squares / (squares or 1))
        target = self._rows(self._mean[:, None])[:, 0]
        self._target = target / (np.linalg.norm(target) or 1)

    def run(self, readings: Sequence[Reading]) -> list[Fitted]:
        self._weigh_steps(STEP_WEIGHT)
        if not (self._target.any() and readings):
            return []
        plain = [self._prepared(Term(reading)) for reading in readings]
        bins = {x: binned(x.signal[self._some], SCREENING_BINS) for x in readings}
        chosen: list[_Prepared] = []
        tries_pairs = False
        for _ in range(MOST_ROUNDS):
            tried = self._plain(chosen, plain) + (self._pairs(chosen, bins) if tries_pairs else [])
            ways = [[x for x in chosen if not one.term.displaces(x.term)] + [one] for one in tried]
            best = min([chosen, *(x for x in ways if len(x) <= MOST_TERMS)], key=self._loss)
            is_stuck = self._loss(best) > self._loss(chosen) - PLAIN_COST / 10
            if is_stuck and tries_pairs:
                break
            tries_pairs |= is_stuck
            chosen = self._pruned(best)
        # A few clips could be matched by any curves, so then the steps must still count.
        crowding = sum(x.rows.shape[1] for x in chosen) / len(self._starts)
        self._weigh_steps(np.clip(crowding**3, LAST_STEP_WEIGHT, STEP_WEIGHT))
        return self._fitted(self._pruned([self._prepared(x.term) for x in chosen]), self._rewards)

    def _rows(self, columns: np.ndarray) -> np.ndarray:
        """Of `[steps, columns]`: what is fitted, which is the clips' sums and some single steps."""
        sums = np.add.reduceat(columns, self._starts)
        return np.vstack([sums, self._step_gain * columns[self._some]]).astype(np.float32)

    def _prepared(self, term: Term) -> _Prepared:
        rows = self._rows(term.columns()).astype(float)
        sizes, directions = np.linalg.eigh(rows.T @ rows)
        kept = sizes > 1e-6 * sizes[-1] + 1e-9
        to_heights = directions[:, kept] / np.sqrt(sizes[kept])
        return _Prepared(term, (rows @ to_heights).astype(np.float32), to_heights)

    def _joined(self, chosen: Sequence[_Prepared]) -> tuple[np.ndarray, np.ndarray]:
        """Their rows, and the inverse of the matrix of the normal equations."""
        rows = np.hstack([self._target[:, None][:, :0], *(x.rows for x in chosen)])
        return rows, np.linalg.inv(rows.T @ rows + RIDGE * np.eye(rows.shape[1]))

    def _rest(self, chosen: Sequence[_Prepared]) -> np.ndarray:
        rows, inverse = self._joined(chosen)
        return self._target - rows @ (inverse @ (self._target @ rows)).astype(np.float32)

    def _loss(self, chosen: Sequence[_Prepared]) -> float:
        """With many heights and few clips, terms fit some of the reward by luck."""
        evidence = len(self._starts) + len(self._some) / STEPS_PER_CLIP
        luck = sum(x.rows.shape[1] for x in chosen) / evidence
        costs = sum(_cost(x.term) for x in chosen)
        return float(self._rest(chosen) @ self._target) * (1 + luck) + self._dearness * costs

    def _pruned(self, chosen: list[_Prepared]) -> list[_Prepared]:
        fewer = ([x for x in chosen if x is not one] for one in chosen)
        best = min([chosen, *fewer], key=self._loss)
        return chosen if best is chosen else self._pruned(best)

    def _plain(self, chosen: list[_Prepared], plain: Sequence[_Prepared]) -> list[_Prepared]:
        rest = self._rest(chosen)
        free = [x for x in plain if not any(y.term.displaces(x.term) for y in chosen)]
        return sorted(free, key=lambda x: -np.square(rest @ x.rows).sum())[:TRIED_READINGS]

    def _fitted(self, chosen: Sequence[_Prepared], rewards: np.ndarray) -> list[Fitted]:
        rows, inverse = self._joined(chosen)
        weights = inverse @ (rows.T @ self._rows(rewards))
        return [
            Fitted(x.term, x.to_heights @ weights[at]) for x, at in zip(chosen, _places(chosen))
        ]

    def _pairs(
        self, chosen: Sequence[_Prepared], bins: dict[Reading, np.ndarray]
    ) -> list[_Prepared]:
        """Terms for the pairs of readings in whose joint bins the most is unexplained. The pairs that
        are chosen are tried afresh, since other terms may have stood in for them then."""
        worths = {
            term: term.columns() @ heights[:, 0].astype(np.float32)
            for term, heights in self._fitted(chosen, self._mean[:, None])
        }

        def left_over(term: Term | None) -> np.ndarray:
            """At each step, with its clip's counted in, if this term took the place of others."""
            rest = self._mean - sum(
                x for y, x in worths.items() if not (term and term.displaces(y))
            )
            means = np.add.reduceat(rest, self._starts) / self._lengths
            return rest + np.repeat(means, self._lengths)

        rest = left_over(None)[self._some]
        pairs = [
            (reading, by)
            for reading, by in itertools.permutations(bins, 2)
            if by.kind == LEVEL and reading.kind not in (GAP, EFFORT)
        ]
        pairs.sort(key=lambda x: -spread_between(bins[x[0]] * SCREENING_BINS + bins[x[1]], rest))
        pairs = pairs[:TRIED_PAIRS] + [(x.reading, x.by) for x in worths if x.by]
        terms, surfaces = [], {}
        for reading, by in dict.fromkeys(pairs):
            inside = _best_stretch(reading, by, left_over(Term(reading, by)))
            terms += [] if inside is None else [Term(reading, by, inside)]
            if reading.kind == LEVEL and not (reading.is_choice or by.is_choice):
                surfaces[frozenset([reading, by])] = Term(reading, by)
        return [self._prepared(term) for term in [*terms, *surfaces.values()]]


def _cost(term: Term) -> float:
    if term.by:
        return SURFACE_COST if term.is_surface else CONDITION_COST
    return RELATION_COST if term.reading.kind == GAP else PLAIN_COST


def _places(chosen: Sequence[_Prepared]) -> list[slice]:
    edges = np.cumsum([0, *(x.rows.shape[1] for x in chosen)])
    return [slice(first, end) for first, end in zip(edges, edges[1:])]


def _best_stretch(reading: Reading, by: Reading, rest: np.ndarray) -> np.ndarray | None:
    """The steps in that stretch of `by`, or option of it, in which a curve of its own does most."""
    bins = binned(by.values, STRETCH_BINS)
    count = bins.max() + 1
    columns = reading.columns(reading.knots(np.ones(len(rest), bool), 5))
    each = [(columns[bins == at], rest[bins == at]) for at in range(count)]
    grams, leads = np.array([x.T @ x for x, _ in each]), np.array([y @ x for x, y in each])
    stretches = np.array(
        [
            (first <= np.arange(count)) & (np.arange(count) <= last)
            for first in range(count)
            for last in ([first] if by.is_choice else range(first, count))
        ]
    )
    shares = stretches @ np.bincount(bins) / len(bins)
    stretches = stretches[(shares > SMALLEST_STRETCH) & (shares < 1 - SMALLEST_STRETCH)]
    if not len(stretches):
        return None
    gains = np.zeros(len(stretches))
    ridge = RIDGE * (np.trace(grams.mean(axis=0)) or 1) * np.eye(len(grams[0]))
    for sides in (stretches.astype(float), 1.0 - stretches):
        gram, lead = np.tensordot(sides, grams, 1) + ridge, sides @ leads
        gains += (lead * np.linalg.solve(gram, lead[:, :, None])[:, :, 0]).sum(axis=1)
    return stretches[np.argmax(gains)][bins]
