"""Let the answers choose the events. Each round keeps those that the reward rests on, and tries
variations of them, and spots that are unlike the others."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence, Tuple

import numpy as np
from scipy import sparse

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.nn.spots import SPOTS
from rlhp.reward.linear.basis import CONSTANT, Basis, Steps
from rlhp.reward.linear.events import STRENGTH, likenesses
from rlhp.reward.linear.posterior import Posterior, gains

# Some terms' differences, `[labels, terms]`, and how many of them are expected to matter.
Group = Tuple[np.ndarray, float]
# From the places of some labels, and groups of terms for all the labels.
Fit = Callable[[np.ndarray, Sequence[Group]], Posterior]


class Events(NamedTuple):
    """Each one's typical spot, and how sharply it is bounded along each axis, both `[events, numbers]`."""

    centres: np.ndarray
    sharpness: np.ndarray

    @classmethod
    def stored_in(cls, arrays: Arrays) -> Events:
        return cls(*(arrays[f"event_{name}"] for name in cls._fields))

    def only(self, which: np.ndarray) -> Events:
        return Events(*(array[which] for array in self))

    def followed_by(self, other: Events) -> Events:
        return Events(*map(np.concatenate, zip(self, other)))


class EventSearch(Part):
    """For labels whose two `clips` are at `sides`, `[labels, 2]`. Lengths are measured along axes on
    which the clips' spots vary alike, so that a faint colour counts as much as a bright one."""

    EVENTS, KEPT = 100, 50
    NEW, VARIED = 300, 200  # that are tried in a round
    FIRST_ROUNDS, FOLDS = 4, 3
    DRAWN_SPOTS, DRAWN_AT_ONCE, SPOTS_AT_ONCE = 20_000, 20, 1000
    NOISE = 0.05  # the variance of a spot's numbers that is never magnified
    WIDTHS, LEAST_SIZE = (0.5, 0.85, 1.5), 0.2  # of a new event, over the size of its spot
    PLACE_WIDTHS = 0.25, 0.7  # in half the frame's side
    PLACED = 0.3  # the chance that a new event is bound to some rows, and likewise to columns
    REPLACED = 0.25  # the chance that a variation changes that
    STRETCH, SHIFT = 0.5, 0.16  # of a variation
    HEIGHT = 4.0  # a term's deviation between clips
    RARE = 0.5  # the deviation of a count below which its term's is much less

    def __init__(
        self, clips: Sequence[Steps], sides: np.ndarray, fit: Fit, rng: np.random.Generator
    ) -> None:
        self._sides, self._fit, self._rng, self._n_clips = sides, fit, rng, len(clips)
        lengths, endings = np.transpose([(len(x.ends), x.ends.sum()) for x in clips])
        spots = np.concatenate([x.spots for x in clips]).reshape(SPOTS * int(lengths.sum()), -1)
        is_there = spots[:, STRENGTH] > 0
        self._clips = np.repeat(np.arange(len(clips)), SPOTS * lengths.astype(int))[is_there]
        self._drawn = rng.permutation(spots[is_there] if is_there.any() else spots)
        self._drawn = self._drawn[: self.DRAWN_SPOTS]
        self._middle, self._axes = self._whitening(self._drawn)
        self._points = spots[is_there] @ self._axes
        constants = CONSTANT * np.column_stack([lengths, endings * np.median(lengths)])
        expected = Basis.GROUPS["going on"] + Basis.GROUPS["ending"]
        self.going_on: Group = (np.subtract(*constants[sides.T]), expected)

    def _whitening(self, spots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The axes stay as near the spots' own as they can, so an event keeps its shape between fits."""
        middle, axes = np.median(spots, axis=0), np.eye(spots.shape[1], dtype=np.float32)
        looks = (spots - middle)[:, :-2].astype(float)
        variances, turns = np.linalg.eigh(looks.T @ looks / len(looks))
        stretches = (variances + self.NOISE) ** -0.5
        axes[:-2, :-2] = turns * stretches @ turns.T / np.sqrt(1e-6 + variances @ stretches**2)
        return middle, axes

    def _forms(self, events: Events) -> np.ndarray:
        centres, sharpness = events.centres @ self._axes, events.sharpness
        constants = 1 - (sharpness * centres**2).sum(axis=1)
        return np.vstack([-sharpness.T, 2 * (sharpness * centres).T, constants]).astype(np.float32)

    def _measured(self, events: Events) -> tuple[np.ndarray, np.ndarray]:
        """The heights of their terms, and the terms' differences, `[labels, events]`."""
        forms = self._forms(events)
        counts = np.zeros((self._n_clips, forms.shape[1]))
        for at in range(0, len(self._points), self.SPOTS_AT_ONCE):
            clips, points = (x[at : at + self.SPOTS_AT_ONCE] for x in (self._clips, self._points))
            places = clips - clips[0], np.arange(len(clips))
            summing = sparse.csr_matrix((np.ones(len(clips), np.float32), places))
            counts[clips[0] : clips[-1] + 1] += summing @ likenesses(points, forms)
        heights = self.HEIGHT / (counts.std(axis=0) + self.RARE)
        return heights, np.subtract(*counts[self._sides.T]) * heights

    def _place_sharpness(self, count: int) -> np.ndarray:
        return self._rng.choice(self.PLACE_WIDTHS, (count, 2)) ** -2.0

    def _new(self) -> Events:
        """From spots that lie far apart, so that a rare kind gets its turn."""
        points, rng = (self._drawn - self._middle) @ self._axes, self._rng
        points[:, -2:] /= 2
        squares, chosen = np.square(points).sum(axis=1), rng.integers(len(points), size=1)
        gaps, some = np.full(len(points), np.inf), chosen
        while len(chosen) < self.NEW:
            distances = squares[some, None] - 2 * points[some] @ points.T + squares
            gaps = np.minimum(gaps, distances.min(axis=0).clip(1e-6))
            some = rng.choice(len(points), self.DRAWN_AT_ONCE, p=gaps / gaps.sum())
            chosen = np.append(chosen, some)
        sizes = np.linalg.norm(points[chosen, :-2], axis=1) + self.LEAST_SIZE
        widths = sizes * rng.choice(self.WIDTHS, len(chosen))
        sharpness = np.outer(widths**-2, np.ones(points.shape[1]))
        is_placed = rng.random((len(chosen), 2)) < self.PLACED
        sharpness[:, -2:] = is_placed * self._place_sharpness(len(chosen))
        return Events(self._drawn[chosen], sharpness)

    def _varied(self, events: Events, worths: np.ndarray) -> Events:
        rng, count = self._rng, self.VARIED
        old = events.only(rng.choice(len(worths), count, p=worths / worths.sum()))
        stretches, shifts = rng.standard_normal((2, *old.centres.shape))
        sharpness = old.sharpness * np.exp(self.STRETCH * (stretches + rng.normal(size=(count, 1))))
        places, is_replaced = sharpness[:, -2:], rng.random((count, 2)) < self.REPLACED
        places[is_replaced] = (self._place_sharpness(count) * (places == 0))[is_replaced]
        shifts *= self.SHIFT * (old.sharpness > 0) / np.sqrt(old.sharpness + 1e-9)
        return Events(old.centres + shifts @ np.linalg.inv(self._axes), sharpness)

    def _posterior(self, which: np.ndarray, differences: np.ndarray) -> Posterior:
        return self._fit(which, [(differences, Basis.GROUPS["likeness"]), self.going_on])

    def _found(self, which: np.ndarray, known: Events | None) -> tuple[Events, np.ndarray]:
        """From some of the labels; with the differences for all of them."""
        events = known or self._new()
        _, differences = self._measured(events)
        for _ in range(1 if known else self.FIRST_ROUNDS):
            posterior = self._posterior(which, differences)
            weights = posterior.mean[: differences.shape[1]]
            worths = np.square(differences[which] * weights).sum(axis=0) + 1e-12
            tried = self._new().followed_by(self._varied(events, worths))
            _, theirs = self._measured(tried)
            x, (pulls, precision) = theirs[which], posterior.residuals(len(which), is_plain=False)
            promise = gains(pulls @ x, (precision @ x * x).sum(axis=0), posterior.WIDTHS[-3:])
            kept = np.argsort(-worths)[: self.KEPT]
            best = np.argsort(-promise.max(axis=0))[: self.EVENTS - self.KEPT]
            events = events.only(kept).followed_by(tried.only(best))
            differences = np.hstack([differences[:, kept], theirs[:, best]])
        return events, differences

    def run(self, known: Events | None) -> Arrays:
        """The arrays of a basis with the events that it finds, beginning with the `known` ones."""
        events, _ = self._found(np.arange(len(self._sides)), known)
        arrays = {"axes": self._axes, "forms": self._forms(events), **events._asdict()}
        arrays["heights"], _ = self._measured(events)
        return {f"event_{name}": x.astype(np.float32) for name, x in arrays.items()}

    def unseen_leads(self, folds: np.ndarray) -> np.ndarray:
        """Each label's lead by the events that the labels of the other folds give."""
        leads = np.zeros(len(folds))
        for fold in np.unique(folds):
            others = np.flatnonzero(folds != fold)
            _, differences = self._found(others, None)
            weights = self._posterior(others, differences).mean[: differences.shape[1]]
            leads[folds == fold] = differences[folds == fold] @ weights
        return leads
