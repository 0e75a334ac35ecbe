"""Run single environments in child processes, so that they use every core and so that one that
crashes or hangs cannot take the labels' process with it."""

from __future__ import annotations

import functools
import itertools
import logging
import math
import random
from typing import Any, Callable

import numpy as np

from rlhp.core import specs
from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory, info_columns
from rlhp.envs.base import Launch, Pictures, SingleEnv, VecEnv
from rlhp.system.errors import RunError
from rlhp.system.processes import Hung, Worker, usable_cores

log = logging.getLogger(__name__)
Maker = Callable[[int], SingleEnv]  # from a seed


class _Crowded(RunError):
    """A copy could not be made in a process that already held one."""


class WorkerEnv(VecEnv):
    """The children make their environments while the caller goes on; `reset` waits for them."""

    def __init__(self, make: Maker, launch: Launch) -> None:
        self.n_envs, self._make, self._launch = launch.n_envs, make, launch
        self._start(math.ceil(usable_cores() / launch.groups))

    def _start(self, processes: int) -> None:
        make, launch = self._make, self._launch
        parts = np.array_split(np.arange(self.n_envs), min(self.n_envs, processes))
        self._shares = [slice(part[0], part[-1] + 1) for part in parts]
        self._workers: list[Worker] = []
        try:
            for part in parts:
                seeds = (launch.seed + part).tolist()
                setup = functools.partial(_Share, make, seeds, launch.stagger)
                self._workers.append(Worker(setup, "The environment", launch.timeout, launch.check))
        except BaseException:
            self.close()
            raise

    def reset(self) -> Frames:
        try:
            self._gather()
        except _Crowded as error:
            log.info("%s Each of the %d copies gets a process of its own.", error, self.n_envs)
            self.close()
            self._start(self.n_envs)
            self._gather()
        for worker in self._workers:
            worker.send(("reset",))
        found, frames = zip(*self._gather())
        self.spec = found[0]
        return self._begin(specs.join(list(frames)))

    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        self._actions = actions
        for worker, share in zip(self._workers, self._shares):
            worker.send(("step", actions[share], film[share].tolist()))

    def receive(self) -> tuple[Trajectory, Pictures]:
        frames, numbers, taken = zip(*self._gather())
        rewards, terminated, truncated, infos = zip(*itertools.chain(*numbers))
        first = specs.join([specs.select(f, np.s_[: len(n)]) for f, n in zip(frames, numbers)])
        final = specs.join([specs.select(f, np.s_[len(n) :]) for f, n in zip(frames, numbers)])
        pictures = {
            share.start + index: picture
            for share, some in zip(self._shares, taken)
            for index, picture in some.items()
        }
        results = (
            np.array(rewards, np.float32),
            np.array(terminated, bool),
            np.array(truncated, bool),
        )
        step = self._advance(self._actions, first, final, *results, info=info_columns(infos))
        return step, pictures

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

    def __init__(self, make: Maker, seeds: list[int], stagger: bool) -> None:
        self._envs: list[Any] = []
        for seed in seeds:
            try:
                self._envs.append(make(seed))
            except Exception as error:
                if not self._envs:
                    raise
                self.close()
                raise _Crowded(f"A process cannot hold two environments ({error}).") from None
        self._opened = [
            _opened(env, seed) if stagger else None for env, seed in zip(self._envs, seeds)
        ]
        self._steps_to_cut = [
            random.Random(seed).randint(1, env.usual_steps) if stagger else math.inf
            for env, seed in zip(self._envs, seeds)
        ]

    def __call__(self, request: tuple[Any, ...]) -> Any:
        """A request is the name of a method, and its arguments."""
        return getattr(self, request[0])(*request[1:])

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def reset(self) -> tuple[EnvSpec, Frames]:
        return self._envs[0].spec, _stacked(
            [x or env.reset() for x, env in zip(self._opened, self._envs)]
        )

    def step(self, actions: np.ndarray, film: list[bool]) -> tuple[Frames, list[Any], Pictures]:
        """The frames are those to act on next, followed by those that episodes ended on."""
        frames, final, numbers, pictures = [], [], [], {}
        for index, env in enumerate(self._envs):
            frame, reward, terminated, truncated, info = env.step(actions[index])
            if film[index]:
                pictures[index] = env.picture()
            self._steps_to_cut[index] -= 1
            truncated = truncated or not (terminated or self._steps_to_cut[index])
            if terminated or truncated:
                final.append(frame)
                frame, self._steps_to_cut[index] = env.reset(), math.inf
            frames.append(frame)
            numbers.append((reward, terminated, truncated, info))
        return _stacked(frames + final), numbers, pictures


def _opened(env: SingleEnv, seed: int) -> Frames | None:
    """The frame that random play has reached, if there was any."""
    rng, frame = np.random.default_rng(seed), None
    for action in env.spec.action.sample(rng, int(rng.integers(env.opening_steps + 1))):
        frame = frame or env.reset()
        frame, _, terminated, truncated, _ = env.step(action)
        frame = None if terminated or truncated else frame
    return frame


def _stacked(frames: list[Frames]) -> Frames:
    return {part: np.array([frame[part] for frame in frames]) for part in frames[0]}
