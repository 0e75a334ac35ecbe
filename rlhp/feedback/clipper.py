"""Cut clips out of the stream of rollouts."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rlhp.core.trajectory import Trajectory
from rlhp.envs.player import Film
from rlhp.feedback.clips import Clip, steps_per_picture
from rlhp.media import sheets


@dataclass
class _Take:
    """A clip in the making. `start` counts steps from the beginning of the next rollout."""

    env: int
    start: int
    pieces: list[Trajectory] = field(default_factory=list)
    pictures: list[np.ndarray] = field(default_factory=list)


class Clipper:
    """Clips are planned ahead, so that only their steps are filmed. They never overlap, and run on
    across rollouts and episode ends, so that none needs padding."""

    def __init__(self, n_envs: int, clip_steps: int, rng: np.random.Generator) -> None:
        self._clip_steps, self._rng = clip_steps, rng
        self._stride = steps_per_picture(clip_steps)
        self._takes: list[_Take] = []
        self._free_from = np.zeros(n_envs, int)

    @property
    def steps_to_finish(self) -> int:
        return int(self._free_from.max())

    def idle(self) -> np.ndarray:
        """Which environments have no clip that spans the next step."""
        busy = [take.env for take in self._takes if take.start <= 0]
        return ~np.isin(np.arange(len(self._free_from)), busy)

    def plan(self, count: int, steps: int) -> None:
        """Start up to `count` clips at random places within the next `steps` steps."""
        for start in np.sort(self._rng.integers(steps, size=count)):
            starts = np.maximum(self._free_from, start)
            env = self._rng.choice(np.flatnonzero(starts == starts.min()))
            if starts[env] < steps:
                self._takes.append(_Take(int(env), int(starts[env])))
                self._free_from[env] = starts[env] + self._clip_steps

    def _filmed(self, take: _Take, steps: int) -> list[int]:
        return [
            t
            for t in range(take.start, take.start + self._clip_steps, self._stride)
            if 0 <= t < steps
        ]

    def film(self, steps: int) -> np.ndarray:
        """After which `[envs, steps]` of the next rollout a clip needs a picture."""
        wanted = np.zeros((len(self._free_from), steps), bool)
        for take in self._takes:
            wanted[take.env, self._filmed(take, steps)] = True
        return wanted

    def cut(self, rollout: Trajectory, pictures: Film, step: int) -> list[Clip]:
        """Take in the next rollout, filmed as asked or not at all; return the clips it completes."""
        for take in self._takes:
            first, end = max(take.start, 0), min(take.start + self._clip_steps, rollout.steps)
            if first < end:
                take.pieces.append(rollout.cut(take.env, first, end))
                if pictures:
                    take.pictures += [
                        pictures[take.env, t] for t in self._filmed(take, rollout.steps)
                    ]
            take.start -= rollout.steps
        self._free_from = np.maximum(self._free_from - rollout.steps, 0)
        done = [take for take in self._takes if take.start + self._clip_steps <= 0]
        self._takes = [take for take in self._takes if take.start + self._clip_steps > 0]
        return [
            Clip(
                trajectory=Trajectory.in_turn(take.pieces),
                step=step,
                sheet=sheets.encode(take.pictures) if take.pictures else None,
                stride=self._stride,
            )
            for take in done
        ]
