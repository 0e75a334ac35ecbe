"""Run single environments in child processes, so that they use every core and so that one that
crashes or hangs cannot take the labels' process with it."""

from __future__ import annotations

import atexit
import functools
import math
import random
from typing import Any, Callable, Iterator

import numpy as np

from rlhp.core import specs
from rlhp.core.errors import RunError
from rlhp.core.processes import Hung, Worker, usable_cores
from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory
from rlhp.envs.base import Launch, Pictures, SingleEnv, VecEnv

Maker = Callable[[int], SingleEnv]  # from a seed


class WorkerEnv(VecEnv):
    """The children make their environments while the caller goes on; `reset` waits for them."""

    def __init__(self, make: Maker, launch: Launch) -> None:
        self.n_envs = launch.n_envs
        # Every fourth is left alone, to practise the later parts of an episode and to have a score.
        self._cuts = launch.cut_steps * (np.arange(self.n_envs) % 4 > 0)
        cores = math.ceil(usable_cores() / launch.groups)
        parts = np.array_split(range(self.n_envs), min(self.n_envs, cores))
        self._shares = [slice(part[0], part[-1] + 1) for part in parts]
        self._workers: list[Worker] = []
        try:
            for part in parts:
                seeds = (launch.seed + part).tolist()
                cuts = self._cuts[part].tolist()
                setup = functools.partial(_Share, make, seeds, launch.stagger, cuts)
                self._workers.append(Worker(setup, "The environment", launch.timeout, launch.check))
        except BaseException:
            self.close()
            raise

    def reset(self) -> Frames:
        self._gather()
        for worker in self._workers:
            worker.send(None)
        found, frames = zip(*self._gather())
        self.spec = found[0]
        return self._begin(specs.join(list(frames)))

    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        self._actions = actions
        for worker, share in zip(self._workers, self._shares):
            worker.send((actions[share], film[share].tolist()))

    def receive(self) -> tuple[Trajectory, Pictures]:
        frames, numbers, taken = zip(*self._gather())
        rewards, terminated, truncated = np.array([row for some in numbers for row in some]).T
        first, final = (
            specs.join([specs.select(f, how(len(n))) for f, n in zip(frames, numbers)])
            for how in (slice, lambda count: slice(count, None))
        )
        pictures = {
            share.start + index: picture
            for share, some in zip(self._shares, taken)
            for index, picture in some.items()
        }
        results = rewards.astype(np.float32), terminated > 0, truncated > 0
        return self._advance(self._actions, first, final, *results), pictures

    def plays_whole(self) -> np.ndarray:
        return self._cuts == 0

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _gather(self) -> list[Any]:
        try:
            return [worker.receive() for worker in self._workers]
        except Hung as error:
            raise RunError(
                f"{error} Its stack is printed above. If it is only slow, raise --env_timeout."
            ) from None


class _Share:
    """One child's environments."""

    def __init__(self, make: Maker, seeds: list[int], stagger: bool, cuts: list[int]) -> None:
        self._envs = [make(seed) for seed in seeds]
        for env in self._envs:
            atexit.register(env.close)
        self._lengths = [
            _lengths(random.Random(seed), env.usual_steps * stagger, cut)
            for env, seed, cut in zip(self._envs, seeds, cuts)
        ]
        self._steps_to_cut = [*map(next, self._lengths)]

    def __call__(self, request: Any) -> Any:
        return self._reset() if request is None else self._step(*request)

    def _reset(self) -> tuple[EnvSpec, Frames]:
        return self._envs[0].spec, _stacked([env.reset() for env in self._envs])

    def _step(self, actions: np.ndarray, film: list[bool]) -> tuple[Frames, list[Any], Pictures]:
        """The frames are those to act on next, followed by those that episodes ended on."""
        frames, final, numbers, pictures = [], [], [], {}
        for index, env in enumerate(self._envs):
            frame, reward, terminated, truncated = env.step(actions[index])
            if film[index]:
                pictures[index] = env.picture()
            self._steps_to_cut[index] -= 1
            truncated = truncated or not (terminated or self._steps_to_cut[index])
            if terminated or truncated:
                final.append(frame)
                frame, self._steps_to_cut[index] = env.reset(), next(self._lengths[index])
            frames.append(frame)
            numbers.append((reward, terminated, truncated))
        return _stacked(frames + final), numbers, pictures


def _lengths(rng: random.Random, first: int, usual: int) -> Iterator[float]:
    """After how many steps each episode is cut. A limit of 0 is none."""
    if first:
        yield rng.randint(1, min(first, usual or first))
    while True:
        yield math.ceil(usual * rng.uniform(0.5, 1.5)) or math.inf


def _stacked(frames: list[Frames]) -> Frames:
    return {part: np.array([frame[part] for frame in frames]) for part in frames[0]}
