"""A summary of an episode so far, for goals that one observation does not show.

It is the part "memory" of a frame. The reward may read any of it, and the policy sees what the reward reads.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from rlhp.core.operations import NUMPY, Operations
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory


class Memory(Part):
    """`sections` has the columns of the last action, of each feature's fading averages, of its highest
    and its lowest value, of how near the episode has come to each of some places, and of its age."""

    FADES = (6, 24)  # steps
    PLANES, GRID = 2, 5  # pairs of neighbouring features, and the places along each side of one
    REACH = 0.8  # of a place, in the distance between two
    AGE_STEPS, OLDEST = 100, 10  # the unit of age, and the most that it reaches
    MOST_FEATURES = 32

    def __init__(self, spec: EnvSpec) -> None:
        self._action, about = spec.action, spec.memory
        self._middles, self._gains, self._rates, self._places = (
            np.array(about[name], np.float32) for name in ("middles", "gains", "rates", "places")
        )
        self._sharpness = -1 / about["reach"] ** 2
        self._planes = np.array(about["planes"], int).reshape(2, -1)
        self._faded = np.tile(np.arange(spec.vector_size), len(self._rates) // spec.vector_size)
        sizes = {"action": spec.action.width, "averages": len(self._faded)}
        sizes.update(highs=spec.vector_size, lows=spec.vector_size)
        sizes.update(places=self._planes.shape[1], age=1)
        columns = np.split(np.arange(about["size"]), np.cumsum([*sizes.values()])[:-1])
        self.sections = dict(zip(sizes, columns))

    @classmethod
    def added_to(cls, spec: EnvSpec, play: Trajectory) -> EnvSpec:
        """Laid out for the range of that random `play`. Places lie in the planes that change slowest."""
        steps = play.transitions()
        before, after = (x["vector"].reshape(-1, spec.vector_size) for x in steps[::2])
        low, high = np.quantile(np.concatenate([before, after]).astype(float), [0.005, 0.995], 0)
        gains = 2 / np.where(high > low, high - low, 2)
        is_graded = np.array([len(np.unique(column)) > cls.GRID for column in after.T])
        speeds = np.where(is_graded, np.abs(after - before).mean(axis=0) * gains, np.inf)
        speeds = np.maximum(speeds[:-1], speeds[1:])
        firsts = [at for at in np.argsort(speeds)[: cls.PLANES].tolist() if speeds[at] < np.inf]
        line = (2 * np.arange(cls.GRID) + 1) / cls.GRID - 1
        grid = np.reshape(np.meshgrid(line, line), (2, -1))
        about = {
            "middles": ((low + high) / 2).tolist(),
            "gains": gains.tolist(),
            "rates": np.repeat(1 / np.array(cls.FADES), spec.vector_size).tolist(),
            "planes": np.repeat([firsts, np.add(firsts, 1)], grid.shape[1], 1).astype(int).tolist(),
            "places": np.tile(grid, len(firsts)).tolist(),
            "reach": cls.REACH * 2 / cls.GRID,
        }
        size = spec.action.width + (len(cls.FADES) + 2) * spec.vector_size + len(about["places"][0])
        return dataclasses.replace(spec, memory={**about, "size": size + 1})

    def scaled(self, vectors: Any) -> Any:
        """From about -1 to 1."""
        return (vectors - self._middles) * self._gains

    def _nearness(self, scaled: Any, ops: Operations) -> Any:
        one, other = (ops.columns(scaled, x) - at for x, at in zip(self._planes, self._places))
        return ops.exp((one * one + other * other) * self._sharpness)

    def begun(self, vectors: Any, ops: Operations = NUMPY) -> Any:
        """`[rows, size]`, for episodes that start with these `[rows, features]`."""
        x = self.scaled(vectors)
        nothing, age = (0 * ops.columns(x, 0 * self.sections[name]) for name in ("action", "age"))
        return ops.join([nothing, ops.columns(x, self._faded), x, x, self._nearness(x, ops), age])

    def after(self, memory: Any, done: Any, vectors: Any, ops: Operations = NUMPY) -> Any:
        """After a step that led to `vectors`. `done` has its one-hot picks, then its numbers."""
        _, averages, highs, lows, places, age = (
            ops.columns(memory, x) for x in self.sections.values()
        )
        x = self.scaled(vectors)
        return ops.join(
            [
                done,
                averages + self._rates * (ops.columns(x, self._faded) - averages),
                ops.maximum(highs, x),
                -ops.maximum(-lows, -x),
                ops.maximum(places, self._nearness(x, ops)),
                ops.clip(age + 1 / self.AGE_STEPS, 0.0, self.OLDEST),
            ]
        )

    def contrasts(self, memory: Any, done: Any, vectors: Any, ops: Operations = NUMPY) -> Any:
        """The memory before a step as a reward reads it, in the same columns: how the action differs
        from the last, how far the features have come from their averages, and the rest as it is."""
        last, averages, *rest = (ops.columns(memory, x) for x in self.sections.values())
        moved = ops.columns(self.scaled(vectors), self._faded) - averages
        return ops.join([done - last, moved, *rest])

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
