"""Cut clips out of the steps that someone else plays."""

from __future__ import annotations

import collections
import dataclasses
import time
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from rlhp.core.specs import join, select
from rlhp.core.trajectory import Trajectory, Transitions, info_columns
from rlhp.envs.info import InfoReader
from rlhp.feedback.clips import Clip
from rlhp.feedback.cutter import ClipCutter
from rlhp.media.pictures import as_picture
from rlhp.system.errors import UsageError

FIRST_CLIPS = 40  # which are filmed whatever that costs
FILMING_SHARE = 0.1  # of the time, at most, from then on


def clips_of(episode: Trajectory, pictures: Sequence[Any] | None, clip_steps: int) -> list[Clip]:
    """All those of one episode. `pictures` show what each step led to."""
    cutter, film = ClipCutter(1, clip_steps, np.random.default_rng(0)), {}
    for step in range(episode.steps):
        if cutter.follow(1, np.s_[:], np.array([False]))[0] and pictures is not None:
            film[0, step] = as_picture(np.asarray(pictures[step]))
    return cutter.cut(episode, film, 0)


def with_infos(episode: Trajectory, infos: Sequence[Any]) -> Trajectory:
    if len(infos) != episode.steps or not all(isinstance(info, Mapping) for info in infos):
        raise UsageError(
            f"infos must be a list of {episode.steps} dictionaries: one for each action, and none "
            "for the reset."
        )
    numbers = info_columns(list(map(InfoReader(), infos)))
    return dataclasses.replace(episode, info=select(numbers, None))


class Observer:
    """Follows the copies of a wrapped environment. `take` gets the clips, and how many steps were
    played and how many episodes ended. If it `films`, it records only as many clips as it has time to draw."""

    def __init__(
        self, clip_steps: int, films: bool, take: Callable[[list[Clip], int, int], None]
    ) -> None:
        rng = np.random.default_rng(0)
        self._new_cutter = lambda: ClipCutter(1, clip_steps, rng)
        self._cutters: dict[int, ClipCutter] = collections.defaultdict(self._new_cutter)
        self._films, self._take, self._numbers = films, take, InfoReader()
        self._clips, self._filming_seconds, self._began = 0, 0.0, time.monotonic()

    def forget(self, env: int) -> None:
        """Call it whenever that copy is reset, so that no clip crosses the reset."""
        self._cutters.pop(env, None)

    def see(
        self,
        steps: Transitions,
        rewards: Sequence[float],
        truncated: Sequence[bool],
        infos: Sequence[Any],
        played: Sequence[int],
        render: Callable[[], Sequence[Any]],
    ) -> None:
        """`[envs, 1]` steps, of which those of the copies `played` count. `render` draws them all."""
        has_time = self._filming_seconds < FILMING_SHARE * (time.monotonic() - self._began)
        share = float(not self._films or has_time or self._clips < FIRST_CLIPS)
        began, pictures, clips, ended = time.monotonic(), None, [], 0
        for env in played:
            cutter, film = self._cutters[env], {}
            if cutter.follow(share, np.s_[:], np.array([False]))[0] and self._films:
                pictures = render() if pictures is None else pictures
                film[0, 0] = as_picture(np.asarray(pictures[env]))
            step = _one_step(steps, env, rewards[env], truncated[env], self._numbers(infos[env]))
            clips += cutter.cut(step, film, 0)
            if steps.terminated[env, 0] or truncated[env]:
                self.forget(env)
                ended += 1
        self._filming_seconds += (time.monotonic() - began) * (pictures is not None)
        self._clips += len(clips)
        self._take(clips, len(played), ended)


def _one_step(
    steps: Transitions, env: int, reward: float, truncated: bool, info: dict[str, float]
) -> Trajectory:
    result = select(steps.next_observations, np.s_[env, 0, -1:])
    frames = join([select(steps.observations, (env, 0)), result])
    ends = bool(steps.terminated[env, 0]), bool(truncated)
    return Trajectory.of_episode(frames, steps.actions[env], reward, *ends, info)
