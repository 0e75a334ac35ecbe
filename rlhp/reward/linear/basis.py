"""The simple terms that a reward for vectors is a weighted sum of.

People's goals are mostly made of a few simple parts: more of something, something near a value, progress
towards either, little effort, going on, and how it ends. With a term for each, a few dozen answers can
pick out the right ones. `products` take up what those cannot express.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import vq

from rlhp.core.bundle import Arrays
from rlhp.core.operations import NUMPY, Operations
from rlhp.core.parts import Part
from rlhp.reward.linear import events, products

# A stored reward's meaning rests on these three.
CLOSE = 0.01  # in deviations: how near zero a feature must be to count as being there
LIMIT = 10.0  # deviations, beyond which a term no longer grows
CONSTANT = 3.0  # the likely size of a constant term, in deviations of the others


class Steps(NamedTuple):
    """`[steps, ...]` floats. `picks` are one-hot, and `ends`, `[steps, 1]`, is 1 at a termination.
    Only camera footage has `likenesses`: see `encoded.features`. Other images may have `spots`, for
    `events`. `past` is `Memory.contrasts`, and `terms` and `base` are what is `Given`."""

    before: Any
    picks: Any
    numbers: Any
    after: Any
    ends: Any
    likenesses: Any
    past: Any
    terms: Any
    base: Any
    spots: Any

    def at_most(self, count: int) -> Steps:
        """Evenly spread, with the last."""
        every = math.ceil(len(self.ends) / count)
        return self if every == 1 else Steps(*(array[::-every] for array in self))


@dataclass(frozen=True)
class Basis(Part):
    """`arrays` place and scale the terms, so that each has deviation 1 on the steps that it was made for."""

    arrays: Arrays

    # How many terms of each group a reward is expected to rest on, before any answer is known.
    GROUPS = {
        "level": 0.7,
        "size": 0.7,
        "length": 0.4,
        "distance": 0.4,
        "level's rise": 0.3,
        "size's rise": 0.4,
        "length's rise": 0.4,
        "distance's rise": 0.1,
        "speed": 0.2,
        "gap": 0.1,
        "action": 0.2,
        "effort": 0.3,
        "likeness": 5.0,
        "given": 0.05,  # unless they are trusted
        "base": 0.0,
        "last state": 0.3,
        "kind of ending": 3.0,
        "ending": 0.9,
        "going on": 0.9,
    }
    OUTSIZED = ("last state", "kind of ending", "ending")  # may outweigh all the others
    # While the user's terms are trusted: the share of them that is expected, and of the usual others.
    GIVEN_SHARE, BESIDE_GIVEN = 0.5, 0.1
    KNOTS = 5  # values across a feature's range that a reward may peak at
    KINDS_OF_ENDING = 12
    MOST_PAIRED = 32  # features; the gaps between more would swamp the other terms

    @classmethod
    def made_for(
        cls, steps: Steps, last_states: np.ndarray, clip_steps: int, rng: np.random.Generator
    ) -> Basis:
        """`last_states` are those that episodes have terminated in."""
        seen = np.concatenate([steps.before, steps.after, last_states])
        graded = np.flatnonzero(((seen != seen.min(0)) & (seen != seen.max(0))).any(axis=0))
        low, high = np.quantile(seen[:, graded], [0.002, 0.998], axis=0).reshape(2, -1)
        pairs = np.triu_indices(len(graded) * (len(graded) <= cls.MOST_PAIRED), 1)
        arrays = {
            "graded": graded,
            "knotted": np.tile(graded, cls.KNOTS),
            "knots": (
                low + (np.arange(cls.KNOTS)[:, None] + 0.5) / cls.KNOTS * (high - low)
            ).ravel(),
            "pairs": graded[np.array(pairs)],
            "middles": seen.mean(axis=0),
            "units": 1 / _deviations(seen),
            "expected": np.array([*cls.GROUPS.values()]),
            "outsized": np.isin([*cls.GROUPS], cls.OUTSIZED),
        }
        last_states = last_states if len(last_states) else steps.after[:1]
        arrays["endings"] = _clusters(_point(last_states, arrays), cls.KINDS_OF_ENDING, rng)
        basis = cls({k: x.astype(np.float32) if x.dtype == float else x for k, x in arrays.items()})

        groups = basis._of_steps(steps, NUMPY)
        ending, usual = (basis._of_endings(x, NUMPY) for x in (last_states, steps.after))
        of_ends = NUMPY.join(ending)
        spreads = np.maximum(_deviations(usual[0]), ending[0].std(axis=0))
        of_base = _deviations(steps.base)
        kinds = np.full(ending[1].shape[1], CONSTANT)
        scales = {
            # Medians, so that a term for a rare event is 0 on other steps, and needs no constant.
            "middle_terms": np.concatenate([np.median(x, axis=0) for x in groups]),
            "gains": 1 / np.concatenate([*map(_deviations, groups)]),
            # Its zero means something, and it also holds where these steps say nothing of it.
            "base_gains": np.where(np.isinf(of_base), np.float32(1), 1 / of_base),
            "middle_endings": np.median(of_ends, axis=0),
            "ending_gains": np.concatenate([1 / spreads, kinds]).astype(np.float32),
            "clip_steps": np.array(clip_steps, np.float32),
            "sizes": np.array([*(x.shape[1] for x in [*groups, steps.base, *ending]), 1, 1]),
        }
        return cls({**basis.arrays, **scales})

    def _of_states(self, x: Any, ops: Operations) -> list[Any]:
        arrays, graded = self.arrays, self.arrays["graded"]
        # Neighbouring features are often the coordinates of one place or one velocity.
        one, other = (ops.columns(x, side) for side in (graded[:-1], graded[1:]))
        distances = abs(ops.columns(x, arrays["knotted"]) - arrays["knots"])
        return [x, abs(ops.columns(x, graded)), (one * one + other * other) ** 0.5, distances]

    def _of_steps(self, steps: Steps, ops: Operations) -> list[Any]:
        arrays, (before, picks, numbers, after, *_) = self.arrays, steps
        was, now = self._of_states(before, ops), self._of_states(after, ops)
        one, other = (ops.columns(after, side) for side in arrays["pairs"])
        efforts = numbers * numbers
        return [
            *now,
            *(new - old for old, new in zip(was, now)),
            abs(after - before),
            abs(one - other),
            ops.join([picks, numbers, efforts]),
            _summed(efforts) if int(efforts.shape[1]) else efforts,
            *(self._of_format_3(steps, ops) if "regions" in arrays else ()),
            events.terms(arrays, steps.spots, ops) if self.has_events else steps.likenesses,
            steps.terms,
        ]

    def _of_format_3(self, steps: Steps, ops: Operations) -> list[Any]:
        """What its stored rewards have in place of products: regions, and random terms."""
        arrays = self.arrays
        regions = _membership(_point(steps.after, arrays, ops), arrays["regions"])
        return [regions, abs(_inputs(steps, ops) @ arrays["mixing"] - arrays["thresholds"])]

    def _of_endings(self, states: Any, ops: Operations) -> list[Any]:
        arrays = self.arrays
        kinds = _membership(_point(states, arrays, ops), arrays["endings"])
        return [ops.join([states, abs(ops.columns(states, arrays["graded"]))]), kinds]

    def of_any_step(self, steps: Steps, ops: Operations = NUMPY) -> Any:
        """`[steps, terms]`: the first groups of `GROUPS`, which every step has."""
        terms = ops.join(self._of_steps(steps, ops))
        terms -= self.arrays["middle_terms"]
        terms *= self.arrays["gains"]
        terms, gains = ops.clip(terms, -LIMIT, LIMIT), self.arrays["base_gains"]
        return ops.join([terms, steps.base * gains]) if len(gains) else terms

    def of_ending(self, states: Any, ops: Operations = NUMPY) -> Any:
        """The next groups, for steps that terminate in these states. One may be worth a whole clip."""
        arrays = self.arrays
        terms = ops.join(self._of_endings(states, ops)) - arrays["middle_endings"]
        terms = ops.clip(terms * arrays["ending_gains"], -LIMIT, LIMIT)
        return arrays["clip_steps"] * ops.join([terms, CONSTANT + 0 * terms[:, :1]])

    def trusting(self) -> Basis:
        """With the prior of someone whose own terms say most of what they want."""
        groups, expected = np.array([*self.GROUPS]), self.arrays["expected"]
        is_given, is_built_in = groups == "given", np.cumsum(groups == "given") == 0
        expected = np.where(is_built_in, self.BESIDE_GIVEN * expected, expected)
        expected[is_given] = self.GIVEN_SHARE * len(self.names)
        outsized = self.arrays["outsized"] | is_given
        return Basis({**self.arrays, "expected": expected, "outsized": outsized})

    @property
    def has_events(self) -> bool:
        return "event_axes" in self.arrays

    def without_products(self) -> Basis:
        return Basis({**self.arrays, **products.without_any()})

    def terms_of(self, group: str) -> np.ndarray:
        """Their places."""
        at, sizes = [*self.GROUPS].index(group), self.arrays["sizes"]
        return sizes[:at].sum() + np.arange(sizes[at])

    def without(self, terms: np.ndarray) -> Basis:
        """Those keep their places, and are always 0."""
        gains = self.arrays["gains"].copy()
        gains[terms] = 0
        return Basis({**self.arrays, "gains": gains})

    def with_events(self, found: Arrays) -> Basis:
        """Their terms come with a size of their own, and are 0 on most steps."""
        arrays, group = {**self.arrays, **found}, [*self.GROUPS].index("likeness")
        start, end = np.cumsum(arrays["sizes"])[group - 1 : group + 1]
        count, arrays["sizes"] = len(found["event_heights"]), arrays["sizes"].copy()
        arrays["sizes"][group] = count
        for name, value in (("middle_terms", 0), ("gains", 1)):
            old = arrays[name]
            arrays[name] = np.concatenate(
                [old[:start], np.full(count, value, old.dtype), old[end:]]
            )
        return Basis(arrays)

    def named(self, names: list[str]) -> Basis:
        """With the `names` of the user's own terms. A checkpoint's arrays hold only numbers."""
        return Basis({**self.arrays, "names": np.frombuffer(json.dumps(names).encode(), np.uint8)})

    @property
    def names(self) -> list[str]:
        return json.loads(self.arrays["names"].tobytes())

    @property
    def base_terms(self) -> np.ndarray:
        """The place of the base reward among the terms, if there is one."""
        return len(self.arrays["gains"]) + np.arange(len(self.arrays["base_gains"]))

    def of_products(self, steps: Steps, ops: Operations = NUMPY) -> Any:
        if not len(self.arrays["product_middles"]):
            return steps.after[:, :0]
        return (
            products.terms(self.arrays, inputs_of(steps, ops), ops) - self.arrays["product_middles"]
        )

    def split(self, weights: np.ndarray) -> list[np.ndarray]:
        """`[members, terms]` as the weights of `of_any_step`, `of_ending` and `of_products`, each
        `[terms, members]`, and as the members' rewards for going on."""
        simple = self.arrays["sizes"].sum()
        edges = [len(self.arrays["gains"]) + len(self.arrays["base_gains"]), simple - 1, simple]
        step, ending, going_on, of_products = np.split(weights.T, edges)
        return [step, ending, of_products, CONSTANT * going_on[0]]

    def summed(self, steps: Steps) -> np.ndarray:
        """All the terms, added up over these steps."""
        last = steps.after[steps.ends[:, 0] > 0]
        parts = (
            self.of_any_step(steps),
            self.of_ending(last),
            np.full((len(steps.ends), 1), CONSTANT),
            self.of_products(steps),
        )
        return np.concatenate([part.sum(axis=0, dtype=float) for part in parts])


def inputs_of(steps: Steps, ops: Operations = NUMPY) -> Any:
    """What the products may read."""
    return ops.join([_inputs(steps, ops), steps.terms, steps.past])


def _inputs(steps: Steps, ops: Operations) -> Any:
    return ops.join([steps.after, steps.after - steps.before, steps.picks, steps.numbers])


def _point(states: Any, arrays: Arrays, ops: Operations = NUMPY) -> Any:
    """States as they are clustered. Being exactly at rest, or exactly there, sets a state apart."""
    sizes = abs(ops.columns(states * arrays["units"], arrays["graded"]))
    return ops.join([(states - arrays["middles"]) * arrays["units"], 2 / (1 + sizes / CLOSE)])


def _summed(x: Any) -> Any:
    return x @ np.ones((int(x.shape[1]), 1), np.float32)


def _squared_distances(points: Any, centres: np.ndarray) -> Any:
    return abs(_summed(points * points) - points @ (2 * centres.T) + np.square(centres).sum(axis=1))


def _membership(points: Any, centres: np.ndarray) -> Any:
    """Shares that add up to 1, nearly all of it for the nearest centre."""
    near = 1 / (1 + _squared_distances(points, centres))
    near = near / _summed(near)
    near = near * near * near * near * near * near
    return near / _summed(near)


def far_apart(
    points: np.ndarray, count: int, rng: np.random.Generator, at_once: int = 1
) -> np.ndarray:
    """The places of about so many, drawn as by k-means++. They are fewer if all points are near those."""
    chosen = some = rng.integers(len(points), size=1)
    squares, gaps = np.square(points).sum(axis=1), np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = squares[some, None] - 2 * points[some] @ points.T + squares
        gaps = np.minimum(gaps, np.abs(distances).min(axis=0))
        if gaps.max() < 1e-2:
            break
        some = rng.choice(len(points), at_once, p=gaps / gaps.sum())
        chosen = np.append(chosen, some)
    return chosen


def _clusters(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Centres, by k-means from starts that lie far apart, so that rare states get one."""
    centres = points[far_apart(points, count, rng)]
    return vq.kmeans(points, centres, thresh=1e-2)[0] if points.size else centres


def _deviations(x: np.ndarray) -> np.ndarray:
    """Of each column. One that never moved must not count once it does, and one that is seldom
    anything but 0 must not count for a hundred steps when it is."""
    spread = np.maximum(x.std(axis=0), np.ptp(x, axis=0) / (2 * LIMIT))
    return np.where(spread > 1e-5 * np.abs(x).max(axis=0), spread, np.inf)
