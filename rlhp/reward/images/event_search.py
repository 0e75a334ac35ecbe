"""Let the answers choose the events. Each round keeps those that the reward rests on, and tries
variations of them, and spots that are unlike the others."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from scipy import linalg, sparse

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.nn.spots import SPOTS
from rlhp.reward.images.quick_fit import Group, QuickFit
from rlhp.reward.linear.basis import CONSTANT, Basis, Steps, far_apart
from rlhp.reward.linear.events import STRENGTH, likenesses
from rlhp.reward.linear.posterior import Posterior, gains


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
    which the clips' spots vary alike, so that a faint colour counts as much as a bright one. A spot's
    first so many numbers are its `motions`. An event is bounded in those or in the colours, since with
    both, too many would fit the answers by chance."""

    EVENTS, KEPT = 100, 50
    BY_COLOUR, BY_MOTION, VARIED = 200, 100, 200  # that are tried in a round
    FIRST_ROUNDS = 4
    DRAWN_SPOTS, DRAWN_AT_ONCE, SPOTS_AT_ONCE = 20_000, 20, 1000
    NOISE = 0.05  # the variance of a spot's numbers that is never magnified
    WIDTHS, LEAST_SIZE = (0.5, 0.85, 1.5), 0.2  # of a new event, over the size of its spot
    PLACE_WIDTHS = 0.08, 0.25, 0.7  # in half the frame's side
    # The chance that a new event of each kind is bound to some rows, and likewise to columns.
    COLOUR_PLACED, MOTION_PLACED = 0.3, 0.7
    REPLACED = 0.25  # the chance that a variation changes that
    STRETCH, SHIFT = 0.5, 0.16  # of a variation
    HEIGHT = 4.0  # a term's deviation between clips
    RARE = 0.5  # the deviation of a count below which its term's is much less

    def __init__(
        self,
        clips: Sequence[Steps],
        sides: np.ndarray,
        motions: int,
        fit: QuickFit,
        rng: np.random.Generator,
    ) -> None:
        self._sides, self._fit, self._rng, self._n_clips = sides, fit, rng, len(clips)
        lengths, endings = np.transpose([(len(x.ends), x.ends.sum()) for x in clips])
        spots = np.concatenate([x.spots for x in clips]).reshape(SPOTS * int(lengths.sum()), -1)
        is_there = spots[:, STRENGTH] > 0
        self._clips = np.repeat(np.arange(len(clips)), SPOTS * lengths.astype(int))[is_there]
        self._drawn = rng.permutation(spots[is_there] if is_there.any() else spots)
        self._drawn = self._drawn[: self.DRAWN_SPOTS]
        self._motions, self._middle = motions, np.median(self._drawn, axis=0)
        parts = np.split((self._drawn - self._middle)[:, :-2], [motions], 1)
        self._axes = linalg.block_diag(*map(self._whitening, parts), 1, 1).astype(np.float32)
        self._points = spots[is_there] @ self._axes
        constants = CONSTANT * np.column_stack([lengths, endings * np.median(lengths)])
        expected = Basis.GROUPS["going on"] + Basis.GROUPS["ending"]
        self.going_on: Group = (np.subtract(*constants[sides.T]), expected)

    def _whitening(self, numbers: np.ndarray) -> np.ndarray:
        """The axes stay as near the spots' own as they can, so an event keeps its shape between fits."""
        variances, turns = np.linalg.eigh(numbers.T.astype(float) @ numbers / len(numbers))
        stretches = (variances + self.NOISE) ** -0.5
        return turns * stretches @ turns.T / np.sqrt(1e-6 + variances @ stretches**2)

    def _forms(self, events: Events) -> np.ndarray:
        centres, sharpness = events.centres @ self._axes, events.sharpness
        constants = 1 - (sharpness * centres**2).sum(axis=1)
        return np.vstack([-sharpness.T, 2 * (sharpness * centres).T, constants]).astype(np.float32)

    def _counts(self, events: Events) -> np.ndarray:
        """`[clips, events]`."""
        forms = self._forms(events)
        counts = np.zeros((self._n_clips, forms.shape[1]))
        for at in range(0, len(self._points), self.SPOTS_AT_ONCE):
            clips, points = (x[at : at + self.SPOTS_AT_ONCE] for x in (self._clips, self._points))
            places = clips - clips[0], np.arange(len(clips))
            summing = sparse.csr_matrix((np.ones(len(clips), np.float32), places))
            counts[clips[0] : clips[-1] + 1] += summing @ likenesses(points, forms)
        return counts

    def _heights(self, counts: np.ndarray) -> np.ndarray:
        return self.HEIGHT / (counts.std(axis=0) + self.RARE)

    def _differences(self, counts: np.ndarray) -> np.ndarray:
        """Of the terms, `[labels, events]`."""
        return np.subtract(*counts[self._sides.T]) * self._heights(counts)

    def _place_sharpness(self, count: int) -> np.ndarray:
        return self._rng.choice(self.PLACE_WIDTHS, (count, 2)) ** -2.0

    def _new(self) -> Events:
        is_motion = np.arange(len(self._axes) - 2) < self._motions
        by_colour = self._new_in(~is_motion, self.BY_COLOUR, self.COLOUR_PLACED)
        is_motion[-1] = True  # the strength
        return by_colour.followed_by(self._new_in(is_motion, self.BY_MOTION, self.MOTION_PLACED))

    def _new_in(self, is_bounded: np.ndarray, count: int, placed: float) -> Events:
        """From spots that lie far apart, so that a rare kind gets its turn."""
        points = (
            (self._drawn - self._middle)
            @ self._axes
            * np.append(is_bounded, [0.5, 0.5]).astype(np.float32)
        )
        chosen = far_apart(points, count, self._rng, self.DRAWN_AT_ONCE)
        sizes = np.linalg.norm(points[chosen, :-2], axis=1) + self.LEAST_SIZE
        widths = sizes * self._rng.choice(self.WIDTHS, len(chosen))
        places = (self._rng.random((len(chosen), 2)) < placed) * self._place_sharpness(len(chosen))
        return Events(self._drawn[chosen], np.hstack([np.outer(widths**-2, is_bounded), places]))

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
        return self._fit([(differences, Basis.GROUPS["likeness"]), self.going_on], which)

    def _found(self, which: np.ndarray, known: Events | None) -> tuple[Events, np.ndarray]:
        """From some of the labels; with their counts in all the clips."""
        events = known or self._new()
        counts = self._counts(events)
        for _ in range(1 if known else self.FIRST_ROUNDS):
            differences = self._differences(counts)
            posterior = self._posterior(which, differences)
            weights = posterior.mean[: differences.shape[1]]
            worths = np.square(differences[which] * weights).sum(axis=0) + 1e-12
            tried = self._new().followed_by(self._varied(events, worths))
            theirs = self._counts(tried)
            x = self._differences(theirs)[which]
            pulls, precision = posterior.residuals(len(which), is_plain=False)
            promise = gains(pulls @ x, (precision @ x * x).sum(axis=0), posterior.WIDTHS[-3:])
            kept = np.argsort(-worths)[: self.KEPT]
            best = np.argsort(-promise.max(axis=0))[: self.EVENTS - self.KEPT]
            events = events.only(kept).followed_by(tried.only(best))
            counts = np.hstack([counts[:, kept], theirs[:, best]])
        return events, counts

    def run(self, known: Events | None) -> Arrays:
        """The arrays of a basis with the events that it finds, beginning with the `known` ones."""
        events, counts = self._found(np.arange(len(self._sides)), known)
        arrays = {"axes": self._axes, "forms": self._forms(events), **events._asdict()}
        arrays["heights"] = self._heights(counts)
        return {f"event_{name}": x.astype(np.float32) for name, x in arrays.items()}

    def unseen_leads(self, folds: np.ndarray) -> np.ndarray:
        """Each label's lead by the events that the labels of the other folds give."""
        leads = np.zeros(len(folds))
        for fold in np.unique(folds):
            others = np.flatnonzero(folds != fold)
            differences = self._differences(self._found(others, None)[1])
            weights = self._posterior(others, differences).mean[: differences.shape[1]]
            leads[folds == fold] = differences[folds == fold] @ weights
        return leads
