"""A clip: a short run of one environment's steps, with what people see of it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Info, Trajectory
from rlhp.envs import own_form
from rlhp.media import sheets

MAX_PICTURES = 75


def steps_per_picture(steps: Any) -> Any:
    """A clip of many quick steps is shown at a frame rate that a screen can follow."""
    return -(-steps // MAX_PICTURES)


class Outline(NamedTuple):
    """What is known of a stored clip without reading its frames: see `Clip`."""

    steps: int
    terminates: bool
    start: int
    origin: int | None


@dataclass(frozen=True, eq=False)
class Clip:
    """`step` is the policy step at which it was recorded, and `id` its number in the store.

    If it was filmed, `sheet` holds a picture after each `stride`th step: see `sheets`. A clip of a
    recorded episode has that one's name in `episode`, and begins at its step `start`. One that comes
    from a store has its `spec`, and so can give its steps in the environment's own form.
    A played clip may also have a `start`, and episodes that began alike have one `origin`.
    """

    trajectory: Trajectory
    step: int = 0
    sheet: bytes | None = None
    stride: int = 1
    id: int | None = None
    episode: str | None = None
    start: int = 0
    spec: EnvSpec | None = field(default=None, repr=False)
    origin: int | None = None

    def __len__(self) -> int:
        return self.trajectory.steps

    def part(self, start: int, steps: int) -> Clip:
        """Some of its steps. Only the whole keeps its pictures."""
        if steps == len(self):
            return self
        run, stride = self.trajectory.cut(0, start, start + steps), steps_per_picture(steps)
        return Clip(run, self.step, None, stride, None, self.episode, self.start + start, self.spec)

    @property
    def frames(self) -> Frames:
        """`[steps + stack - 1, ...]`: action t was taken on frames t to t + stack - 1."""
        return select(self.trajectory.frames, np.s_[0, :-1])

    @property
    def next_frames(self) -> Frames:
        """`[steps, ...]`: what each action led to."""
        return select(self.trajectory.transitions().next_observations, np.s_[0, :, -1])

    @property
    def actions(self) -> np.ndarray:
        return self.trajectory.actions[0]

    @property
    def observations(self) -> Any:
        """`[steps, ...]`, in the environment's own form: what each action was taken on."""
        assert self.spec
        return own_form.observations(self.spec, select(self.frames, np.s_[-len(self) :]))

    @property
    def next_observations(self) -> Any:
        assert self.spec
        return own_form.observations(self.spec, self.next_frames)

    @property
    def own_actions(self) -> Any:
        """As the environment got them, where `actions` are as the policy gave them."""
        assert self.spec
        return own_form.actions(self.spec, self.actions)

    @property
    def info(self) -> Info:
        """`[steps]` for each number that some step reported, with NaN at the other steps."""
        return {key: x[0] for key, x in self.trajectory.info.items() if not np.isnan(x).all()}

    @property
    def rewards(self) -> np.ndarray | None:
        """The true ones, if there are any."""
        return None if self.trajectory.rewards is None else self.trajectory.rewards[0]

    @property
    def terminated(self) -> np.ndarray:
        return self.trajectory.terminated[0]

    @property
    def picture_count(self) -> int:
        return math.ceil(len(self) / self.stride)

    def pictures(self) -> np.ndarray | None:
        """What people saw, `[pictures, height, width, 3]`, if the clip was filmed."""
        return sheets.decode(self.sheet, self.picture_count) if self.sheet else None
