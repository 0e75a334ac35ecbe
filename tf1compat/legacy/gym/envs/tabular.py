"""The base class of tabular environments, on which courses build their grid worlds."""

from __future__ import annotations

from typing import Any

import numpy as np

from tf1compat.legacy.gym import seeding
from tf1compat.legacy.gym.core import Env
from tf1compat.legacy.gym.spaces import Discrete


def categorical_sample(prob_n: Any, np_random: Any) -> Any:
    return np.argmax(np.cumsum(prob_n) > np_random.rand())


class DiscreteEnv(Env):
    """`P[s][a]` lists (probability, next state, reward, done), and `isd` weighs the first states."""

    def __init__(self, nS: int, nA: int, P: Any, isd: Any) -> None:
        self.nS, self.nA, self.P, self.isd = nS, nA, P, isd
        self.observation_space, self.action_space = Discrete(nS), Discrete(nA)
        DiscreteEnv._seed(self)
        DiscreteEnv._reset(self)

    def _seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def _reset(self) -> Any:
        self.s, self.lastaction = categorical_sample(self.isd, self.np_random), None
        return self.s

    def _step(self, action: Any) -> Any:
        outcomes = self.P[self.s][action]
        chosen = categorical_sample([outcome[0] for outcome in outcomes], self.np_random)
        probability, self.s, reward, done = outcomes[chosen]
        self.lastaction = action
        return self.s, reward, done, {"prob": probability}
