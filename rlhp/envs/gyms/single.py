"""One copy of a Gymnasium or old gym environment."""

from __future__ import annotations

import copy
from typing import Any, Iterator

import numpy as np

from rlhp.core.specs import Frames, select
from rlhp.envs.base import Outcome, SingleEnv
from rlhp.envs.gyms import masks
from rlhp.envs.gyms.simulator import Simulator


class GymEnv(Simulator, SingleEnv):
    def _prepare(self) -> None:
        self._ask_for_mask = masks.method_of(self._env.env)
        self._episode = self._step = 0

    def _random_play(self, seed: int, steps: int, rng: np.random.Generator) -> Iterator[Any]:
        observation, info = self._env.reset(seed)
        yield copy.deepcopy(observation)  # it may reuse its buffer
        for action in self.spec.action.sample(rng, steps):
            seen = select(self._mask(info), np.s_[None, None])
            legal = self.spec.action.made_legal(np.array([action]), seen, rng)[0]
            observation, _, *ends, info = self._env.step(self._actions.decode(legal))
            yield copy.deepcopy(observation)
            if any(ends):
                return

    def _place(self) -> str:
        return f"step {self._step} of this copy's episode {self._episode}, and its step {self._steps_in_all} in all"

    def _mask(self, info: Any, is_over: bool = False) -> Frames:
        given = None if is_over else masks.given_by(info, self._ask_for_mask)
        if not self._takes_masks(given is not None):
            return {}
        return {"mask": masks.for_policy(given, self._actions)}

    def reset(self) -> Frames:
        self._episode, self._step = self._episode + 1, 0
        with self._generators, self._naming_the_step():
            self._seen, info = self._env.reset(self._next_seed())
            return {**self._observations.encode(self._seen), **self._mask(info)}

    def step(self, action: np.ndarray) -> Outcome:
        self._step, self._steps_in_all = self._step + 1, self._steps_in_all + 1
        with self._generators, self._naming_the_step():
            self._seen, reward, terminated, truncated, info = self._env.step(
                self._actions.decode(action)
            )
            frame = {**self._observations.encode(self._seen), **self._mask(info, terminated)}
        return Outcome(frame, reward, terminated, truncated, self._numbers(info))

    def own_observation(self) -> Any:
        return self._seen

    def picture(self) -> np.ndarray:
        return self._as_picture(self._rendered())
