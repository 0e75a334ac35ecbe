"""Give an environment's frames the memory of their episode, and its reward, if its spec asks for those."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.envs.base import Pictures, VecEnv


class Remembering(VecEnv):
    def __init__(self, env: VecEnv, spec: EnvSpec) -> None:
        self._env, self._memory = env, Memory(spec) if spec.memory else None
        self.spec, self.n_envs = spec, env.n_envs

    def reset(self) -> Frames:
        return self._begun(self._env.reset())

    def restart(self, seed: int) -> Frames:
        return self._begun(self._env.restart(seed))

    def own_observations(self) -> list[Any]:
        return self._env.own_observations()

    def _begun(self, seen: Frames) -> Frames:
        self.observations = {**self.spec.empty_frames(self.n_envs, self.spec.stack), **seen}
        if self._memory:
            self.observations["memory"] = self._memory.begun(seen["vector"][:, -1])[:, None]
        return self.observations

    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        self._env.send(actions, film)

    def receive(self) -> tuple[Trajectory, Pictures]:
        step, pictures = self._env.receive()
        if self._memory:
            step = self._memory.through(step, self.observations["memory"][:, -1])
        if self.spec.pays:
            step = step.paying(self.observations["paid"])
        self.observations = select(step.frames, np.s_[:, 1:])
        return step, pictures

    def close(self) -> None:
        self._env.close()
