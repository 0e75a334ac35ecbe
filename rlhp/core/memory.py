"""A summary of an episode so far, for goals that one observation does not show.

It is the part "memory" of a frame. The reward may read any of it, and the policy sees what the reward reads.
"""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.core.operations import NUMPY, Operations
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory


class Recall(NamedTuple):
    """A `column` of the memory or, with an `other`, a *stage*: whether the episode has passed the mark
    in that column more lately than the one in the other."""

    column: int
    other: int = -1


def readers(size: int, recalled: Sequence[Recall]) -> tuple[np.ndarray, np.ndarray]:
    """A `[size, recalled]` matrix that reads them from a memory, and the bounds to clip each to.
    A stage is then 1 or -1, or 0 if neither mark has been passed."""
    matrix, bounds = np.zeros((size, len(recalled)), np.float32), np.ones(len(recalled), np.float32)
    for at, (column, other) in enumerate(recalled):
        if other < 0:
            matrix[column, at], bounds[at] = 1, Memory.OLDEST
        else:
            matrix[[column, other], at] = -1, 1
    return matrix, bounds


def recall(memory: np.ndarray, recalled: Sequence[Recall]) -> np.ndarray:
    """`[rows, recalled]`, from `[rows, size]`."""
    matrix, bounds = readers(memory.shape[1], recalled)
    return np.clip(memory @ matrix, -bounds, bounds)


class Memory(Part):
    """`sections` has the columns of the last action, of each feature's last value, its fading averages,
    its highest and its lowest value, of the episode's age, and of the steps since it passed each *mark*.

    The first mark is the episode's start. The others are levels that a feature may cross, and places in
    a plane of two. Those of one feature or plane have the same `kin`.
    """

    FADES = (6, 24)  # steps
    LEVELS, ALL_LEVELS = 24, 80  # at most: of a feature, and of all together
    # Along each side of the plane: how many places there are, and their radius in half a side.
    GRIDS = ((15, 0.28), (11, 0.14))
    FEW_FEATURES, GRIDS_FOR_MORE = 8, ((8, 0.28),)
    NEAR_LEVELS = 2  # on each side
    FEWEST_VALUES = 6  # of a feature that is graded
    AGE_STEPS, OLDEST = 100, 10  # the unit of age, and the most that it reaches
    MOST_FEATURES = 32

    def __init__(self, spec: EnvSpec) -> None:
        self._action, about, features = spec.action, spec.memory, spec.vector_size
        self._middles, self._gains, self._rates, self._levels, places = (
            np.array(about[name], np.float32)
            for name in ("middles", "gains", "rates", "levels", "places")
        )
        self._levelled = np.array(about["levelled"], int)
        self._places, self._radii = places[:2], places[2]
        self._planes = np.add.outer([0, 1], np.full(len(self._radii), about["plane"]))
        self._faded = np.tile(np.arange(features), len(self._rates) // features)
        self.kin = np.concatenate([[-1], self._levelled, features + self._planes[0]])
        sizes = {"action": spec.action.width, "last": features, "averages": len(self._faded)}
        sizes.update(highs=features, lows=features, age=1, marks=len(self.kin))
        columns = np.split(np.arange(about["size"]), np.cumsum([*sizes.values()])[:-1])
        self.sections = dict(zip(sizes, columns))

    @classmethod
    def added_to(cls, spec: EnvSpec, play: Trajectory) -> EnvSpec:
        """Laid out for the range of that random `play`. Places lie in the plane that changes slowest."""
        steps = play.transitions()
        before, after = (x["vector"].reshape(-1, spec.vector_size) for x in steps[::2])
        low, high = np.quantile(np.concatenate([before, after]).astype(float), [0.005, 0.995], 0)
        middles, gains = (low + high) / 2, 2 / np.where(high > low, high - low, 2)
        values = [np.unique(column) for column in ((after - middles) * gains).T]
        is_graded = np.array([len(some) >= cls.FEWEST_VALUES for some in values])
        speeds = np.where(is_graded, np.abs(after - before).mean(axis=0) * gains, np.inf)
        speeds = np.maximum(speeds[:-1], speeds[1:])
        grids = cls.GRIDS if spec.vector_size <= cls.FEW_FEATURES else cls.GRIDS_FOR_MORE
        places = [
            (*centre, radius)
            for count, radius in grids * bool(np.isfinite(speeds).any())
            for centre in itertools.product(_spread_out(count), repeat=2)
        ]
        even = _spread_out(min(cls.LEVELS, cls.ALL_LEVELS // max(1, is_graded.sum())))
        levels = [even if graded else _between(some) for some, graded in zip(values, is_graded)]
        about = {
            "middles": middles.tolist(),
            "gains": gains.tolist(),
            "rates": np.repeat(1 / np.array(cls.FADES), spec.vector_size).tolist(),
            "levelled": np.repeat(np.arange(len(levels)), [*map(len, levels)]).tolist(),
            "levels": np.concatenate(levels).tolist(),
            "plane": int(speeds.argmin()) if places else 0,
            "places": np.reshape(places, (-1, 3)).T.tolist(),
        }
        marks = 1 + len(about["levels"]) + len(places)
        size = spec.action.width + (len(cls.FADES) + 3) * spec.vector_size + 1 + marks
        return dataclasses.replace(spec, memory={**about, "size": size})

    def mark(self, column: int) -> dict[int, float]:
        """Where that mark lies: the scaled value of each of its features."""
        level = column - self.sections["marks"][1]
        if level < len(self._levels):
            return {int(self._levelled[level]): float(self._levels[level])} if level >= 0 else {}
        place = level - len(self._levels)
        return dict(zip(self._planes[:, place].tolist(), self._places[:, place].tolist()))

    def neighbours(self) -> np.ndarray:
        """`[marks, marks]`: a level's are the next ones of its feature, and a place's are those that hold
        its centre, or whose centre it holds."""
        kin, numbers = self._levelled, np.arange(len(self._levelled))
        levels = (kin == kin[:, None]) & (abs(numbers - numbers[:, None]) <= self.NEAR_LEVELS)
        gaps = np.linalg.norm(self._places[:, None] - self._places[:, :, None], axis=0)
        places = gaps < np.maximum.outer(self._radii, self._radii)
        near, edge = np.zeros((len(self.kin),) * 2, bool), 1 + len(levels)
        near[1:edge, 1:edge], near[edge:, edge:] = levels, places
        np.fill_diagonal(near, False)
        return near

    def scaled(self, vectors: Any) -> Any:
        """From about -1 to 1."""
        return (vectors - self._middles) * self._gains

    def _missed(self, was: Any, now: Any, ops: Operations) -> Any:
        """For each mark, 0 if a step between these scaled vectors passes it, and else 1."""
        before, after = (ops.columns(x, self._levelled) - self._levels for x in (was, now))
        one, other = (ops.columns(now, x) - at for x, at in zip(self._planes, self._places))
        outside = one * one + other * other - self._radii**2
        return ops.above_zero(ops.join([1 + 0 * now[:, :1], before * after, outside]))

    def begun(self, vectors: Any, ops: Operations = NUMPY) -> Any:
        """`[rows, size]`, for episodes that start with these `[rows, features]`. A mark that has not been
        passed counts as passed before the start."""
        x = self.scaled(vectors)
        nothing, age = (0 * ops.columns(x, 0 * self.sections[name]) for name in ("action", "age"))
        marks = self._missed(x, x, ops) * np.where(self.kin < 0, 1, 2).astype(np.float32)
        return ops.join([nothing, x, ops.columns(x, self._faded), x, x, age, marks])

    def after(self, memory: Any, done: Any, vectors: Any, ops: Operations = NUMPY) -> Any:
        """After a step that led to `vectors`. `done` has its one-hot picks, then its numbers."""
        _, last, averages, highs, lows, age, marks = self._parts(memory)
        x = self.scaled(vectors)
        return ops.join(
            [
                done,
                x,
                averages + self._rates * (ops.columns(x, self._faded) - averages),
                ops.maximum(highs, x),
                -ops.maximum(-lows, -x),
                ops.clip(age + 1 / self.AGE_STEPS, 0.0, self.OLDEST),
                (marks + 1) * self._missed(last, x, ops),
            ]
        )

    def _parts(self, memory: Any) -> list[Any]:
        return [
            memory[:, x[0] : x[-1] + 1] if len(x) else memory[:, :0] for x in self.sections.values()
        ]

    def contrasts(self, memory: Any, done: Any, vectors: Any, ops: Operations = NUMPY) -> Any:
        """The memory before a step as a reward reads it, in the same columns: how the action differs
        from the last, how far the features have come from their averages, and the rest as it is.
        More columns follow: for each mark, 0 if the step passes it, and else 1."""
        action, last, averages, *rest = self._parts(memory)
        x = self.scaled(vectors)
        moved = ops.columns(x, self._faded) - averages
        return ops.join([done - action, last, moved, *rest, self._missed(last, x, ops)])

    def through(self, steps: Trajectory, first: np.ndarray | None = None) -> Trajectory:
        """The same steps, with their memory. Unless that is given for the `first` frame of each run,
        an episode starts there."""
        vectors, ends = steps.frames["vector"], steps.ends
        results = vectors[:, 1:].copy()
        results[ends] = steps.final["vector"]
        frames, reached = [self.begun(vectors[:, 0]) if first is None else first], []
        for t in range(steps.steps):
            done = self._action.as_columns(steps.actions[:, t])
            reached.append(self.after(frames[-1], done, results[:, t]))
            frames.append(reached[-1].copy())
            if ends[:, t].any():
                frames[-1][ends[:, t]] = self.begun(vectors[ends[:, t], t + 1])
        return dataclasses.replace(
            steps,
            frames={**steps.frames, "memory": np.stack(frames, 1)},
            final={**steps.final, "memory": np.stack(reached, 1)[ends]},
        )


def _spread_out(count: int) -> np.ndarray:
    """The middles of so many equal parts of -1 to 1."""
    return (2 * np.arange(count) + 1) / count - 1


def _between(values: np.ndarray) -> np.ndarray:
    """Levels that tell a few sorted values apart. A lone one may yet be left, either way."""
    return (values[1:] + values[:-1]) / 2 if len(values) > 1 else values + np.array([-0.5, 0.5])
