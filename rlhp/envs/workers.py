"""Run environments in child processes, so that they use every core and so that one that
crashes or hangs cannot take the labels' process with it."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import logging
import math
import random
from typing import Any, Callable, Union

import numpy as np

from rlhp.core import specs
from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory, info_columns
from rlhp.envs.base import Launch, Pictures, Share, SingleEnv, Stepped, VecEnv
from rlhp.system.errors import RunError
from rlhp.system.processes import Hung, Worker, usable_cores

log = logging.getLogger(__name__)
Maker = Callable[[int], Union[SingleEnv, Share]]  # from a seed


class _Crowded(RunError):
    """A copy could not be made in a process that already held one."""


class WorkerEnv(VecEnv):
    """The children make their environments while the caller goes on; `reset` waits for them.

    If what `make` gives has `copies` of its own, each child makes only one.
    """

    def __init__(self, make: Maker, launch: Launch, copies: int = 0) -> None:
        self.n_envs, self._make, self._launch = launch.n_envs, make, launch
        self._start(math.ceil(self.n_envs / copies if copies else usable_cores() / launch.groups))

    def _start(self, processes: int) -> None:
        make, launch = self._make, self._launch
        told = dataclasses.replace(launch, check=Launch.check)  # the children cannot run ours
        parts = np.array_split(np.arange(self.n_envs), min(self.n_envs, processes))
        self._shares = [slice(part[0], part[-1] + 1) for part in parts]
        self._workers: list[Worker] = []
        try:
            for part in parts:
                seeds = (launch.seed + part).tolist()
                setup = functools.partial(_share, make, seeds, told)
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
        frames = specs.join(self._ask("reset"))
        self.spec = self.found()
        return self._begin(frames)

    def restart(self, seed: int) -> Frames:
        for worker, share in zip(self._workers, self._shares):
            worker.send(("reset", [*range(seed + share.start, seed + share.stop)]))
        return self._begin(specs.join(self._gather()))

    def found(self) -> EnvSpec:
        """The spec, with whatever play has shown of it so far."""
        return self._ask("found")[0]  # type: ignore[no-any-return]

    def own_observations(self) -> list[Any]:
        return [*itertools.chain(*self._ask("own_observations"))]

    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        self._actions = actions
        for worker, share in zip(self._workers, self._shares):
            worker.send(("step", actions[share], film[share].tolist()))

    def receive(self) -> tuple[Trajectory, Pictures]:
        replies: list[Stepped] = self._gather()
        counted = [(reply, len(reply.results[0])) for reply in replies]
        first = specs.join([specs.select(x.frames, np.s_[:n]) for x, n in counted])
        final = specs.join([specs.select(x.frames, np.s_[n:]) for x, n in counted])
        rewards, terminated, truncated = np.concatenate([x.results for x in replies], 1)
        results = rewards.astype(np.float32), terminated > 0, truncated > 0
        info = {
            key: np.concatenate([x.info.get(key, [np.nan] * n) for x, n in counted])
            for key in dict.fromkeys(key for x in replies for key in x.info)
        }
        idles = [x.idle for x in replies if x.idle is not None]
        idle = np.concatenate(idles) if idles else None
        pictures = {
            share.start + index: picture
            for share, reply in zip(self._shares, replies)
            for index, picture in reply.pictures.items()
        }
        return self._advance(self._actions, first, final, *results, info=info, idle=idle), pictures

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _ask(self, method: str) -> list[Any]:
        for worker in self._workers:
            worker.send((method,))
        return self._gather()

    def _gather(self) -> list[Any]:
        try:
            return [worker.receive() for worker in self._workers]
        except Hung as error:
            raise RunError(
                f"{error} Its stack is printed above. If it is only slow, raise --env_timeout."
            ) from None


def _share(make: Maker, seeds: list[int], launch: Launch) -> Share:
    first = make(seeds[0])
    share = first if isinstance(first, Share) else _Singles(first, make)
    share.use(seeds, launch)
    return share


class _Singles(Share):
    def __init__(self, first: SingleEnv, make: Callable[[int], Any]) -> None:
        self._envs, self._make = [first], make

    def use(self, seeds: list[int], launch: Launch) -> None:
        try:
            for seed in seeds[1:]:
                self._envs.append(self._make(seed))
        except Exception as error:
            self.close()
            raise _Crowded(f"A process cannot hold two environments ({error}).") from None
        shared, about = launch.shared, (launch.seed, launch.n_envs)
        self._shared = [shared.of_a_copy(*about, seed) for seed in seeds] if shared else []
        self._opened = [
            _opened(env, seed) if launch.stagger else None for env, seed in zip(self._envs, seeds)
        ]
        self._steps_to_cut = [
            random.Random(seed).randint(1, env.usual_steps) if launch.stagger else math.inf
            for env, seed in zip(self._envs, seeds)
        ]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def found(self) -> EnvSpec:
        return self._envs[0].spec

    def own_observations(self) -> list[Any]:
        return [env.own_observation() for env in self._envs]

    def reset(self, seeds: list[int] | None = None) -> Frames:
        for env, seed in zip(self._envs, seeds or ()):
            env.reseed(seed)
        opened, self._opened = self._opened, [None] * len(self._envs)
        return _stacked([frame or self._reset(at) for at, frame in enumerate(opened)])

    def _reset(self, index: int) -> Frames:
        if self._shared:
            self._envs[index].reseed(next(self._shared[index]))
        return self._envs[index].reset()

    def step(self, actions: np.ndarray, film: list[bool]) -> Stepped:
        frames, final, results, infos, pictures = [], [], [], [], {}
        for index, env in enumerate(self._envs):
            frame, reward, terminated, truncated, info = env.step(actions[index])
            if film[index]:
                pictures[index] = env.picture()
            self._steps_to_cut[index] -= 1
            truncated = truncated or not (terminated or self._steps_to_cut[index])
            if terminated or truncated:
                final.append(frame)
                frame, self._steps_to_cut[index] = self._reset(index), math.inf
            frames.append(frame)
            results.append((reward, terminated, truncated))
            infos.append(info)
        columns = {key: column.tolist() for key, column in info_columns(infos).items()}
        return Stepped(_stacked(frames + final), [*zip(*results)], columns, pictures)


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
