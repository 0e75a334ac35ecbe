"""Cut clips out of the stream of rollouts."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from rlhp.core.parts import Part
from rlhp.core.trajectory import Trajectory
from rlhp.envs.player import StepPictures
from rlhp.feedback.clips import Clip, steps_per_picture
from rlhp.media import sheets


class ClipCutter(Part):
    """Divides every episode into stretches of `clip_steps` from its start, and records some of them.
    So no clip crosses a reset, and one that is shorter than the others ends with its episode.

    Whether a stretch is recorded is drawn as it begins, so that only recorded steps are filmed.
    """

    LONGER_SHARE = 0.15  # of the recorded stretches, where longer ones are wanted
    LATEST_START = 1000  # steps, after which it no longer matters how an episode began

    def __init__(
        self, n_envs: int, clip_steps: int, rng: np.random.Generator, places: bool = True
    ) -> None:
        """If it `places` clips, each says where in which episode it lies, so that twins can be found."""
        self._places = places
        self._clip_steps, self._rng = clip_steps, rng
        self._ages = np.zeros(n_envs, int)  # steps of the present stretch that are over
        self._lengths = np.full(n_envs, clip_steps)
        self._records = np.zeros(n_envs, bool)
        # For each step: its age, or -1 if it is not recorded, and the length of its stretch.
        self._marks: list[list[list[int]]] = [[] for _ in range(n_envs)]
        # The origin of each present episode, and the step of the next rollout at which it began.
        self._origins: list[tuple[int, int] | None] = [None] * n_envs
        self._pieces: list[list[Trajectory]] = [[] for _ in range(n_envs)]
        self._pictures: list[list[np.ndarray]] = [[] for _ in range(n_envs)]

    def follow(self, share: float, envs: slice, begin: np.ndarray, longer: int = 0) -> np.ndarray:
        """Call it before each step, with the environments that `begin` an episode. It records that
        share of the stretches, and returns which environments to take a picture of after the step.
        Some of those have `longer` steps, if that is more, so that an ending can be weighed against them."""
        ages, lengths, records = self._ages[envs], self._lengths[envs], self._records[envs]
        ages[begin | (ages == lengths)] = 0
        draws = self._rng.random(np.count_nonzero(ages == 0))
        records[ages == 0] = draws < share
        is_longer = draws < share * self.LONGER_SHARE
        lengths[ages == 0] = np.maximum(self._clip_steps, longer * is_longer)
        new = np.column_stack([np.where(records, ages, -1), lengths]).tolist()
        for marks, mark in zip(self._marks[envs], new):
            marks.append(mark)
        ages += 1
        return records & ((ages - 1) % steps_per_picture(lengths) == 0)

    def cut(self, rollout: Trajectory, pictures: StepPictures, step: int) -> list[Clip]:
        """Take in the steps that it has followed since the last call; return the clips they complete."""
        return [clip for _, clip in self.cut_by_env(rollout, pictures, step)]

    def cut_by_env(
        self, rollout: Trajectory, pictures: StepPictures, step: int
    ) -> list[tuple[int, Clip]]:
        ages, lengths = np.moveaxis(np.array(self._marks), 2, 0)
        self._marks = [[] for _ in self._marks]
        completes = rollout.ends | (ages == lengths - 1)
        stops = (ages >= 0) & (completes | (np.arange(rollout.steps) == rollout.steps - 1))
        clips, begins = [], self._beginnings(rollout)
        for env, last in np.argwhere(stops & rollout.acted).tolist():
            steps = range(max(0, last - ages[env, last]), last + 1)
            self._pieces[env].append(rollout.cut(env, steps.start, steps.stop))
            self._pictures[env] += [pictures[env, t] for t in steps if (env, t) in pictures]
            if completes[env, last]:
                sheet = sheets.encode(self._pictures[env]) if self._pictures[env] else None
                whole = Trajectory.in_turn(self._pieces[env])
                stride = steps_per_picture(int(lengths[env, last]))
                origin, began = next(x for x in reversed(begins[env]) if x[1] <= last)
                start = last + 1 - whole.steps - began
                is_placed = self._places and start < self.LATEST_START
                place: Any = {"origin": origin, "start": start} if is_placed else {}
                clips.append((env, Clip(whole, step, sheet, stride, **place)))
                self._pieces[env], self._pictures[env] = [], []
        return clips

    def _beginnings(self, rollout: Trajectory) -> list[list[tuple[int, int]]]:
        """For each run, the origin and the first step of each of its episodes."""
        seen = (rollout.frames.get(part) for part in ("image", "vector"))
        firsts = [x[:, rollout.stack - 1 :] for x in seen if x is not None]
        found = []
        for env, (known, ends) in enumerate(zip(self._origins, rollout.ends)):
            steps = [0] * (known is None) + (np.flatnonzero(ends[:-1]) + 1).tolist()
            new = [(zlib.crc32(b"".join(x[env, at].tobytes() for x in firsts)), at) for at in steps]
            found.append([known, *new] if known else new)
            origin, began = found[-1][-1]
            self._origins[env] = None if ends[-1] else (origin, began - rollout.steps)
        return found
