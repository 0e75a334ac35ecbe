"""One thing only while another holds."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Wish, numbers


class SchoolRun(Wish):
    """Drive round a ring road: fast in the open, and at a walk past the school."""

    observation_space, action_space = numbers(3), numbers(1)
    school, walk = (0.1, 0.6), 0.3

    def begin(self, rng: np.random.Generator) -> None:
        self.place, self.speed, self.wind = rng.uniform(-1, 1), rng.uniform(0, 1), 0.0

    def seen(self) -> Any:
        return [self.place, self.speed, self.wind]

    def move(self, action: Any) -> float:
        self.wind = np.clip(0.9 * self.wind + 0.15 * self.np_random.normal(), -1, 1)
        self.speed = np.clip(self.speed + 0.15 * np.clip(action[0], -1, 1) + 0.02 * self.wind, 0, 1)
        self.place = (self.place + 0.06 * self.speed + 1) % 2 - 1
        if self.school[0] < self.place < self.school[1]:
            return min(self.speed, self.walk) - 4 * max(0, self.speed - self.walk)
        return self.speed

    def script(self) -> Any:
        is_near = self.school[0] - 0.2 * self.speed < self.place < self.school[1]
        return np.clip([((self.walk - 0.02 if is_near else 1.2) - self.speed) / 0.15], -1, 1)


class Greenhouse(Wish):
    """Keep the air moist while the lamps are on, and dry while they are off. The choices are to
    vent, to wait and to spray. It also sees a temperature and the wind, which do not matter."""

    observation_space, action_space = numbers(4), gym.spaces.Discrete(3)

    def begin(self, rng: np.random.Generator) -> None:
        self.moisture, self.lamps = rng.uniform(0, 1), int(rng.integers(2))
        self.weather = rng.uniform(-0.5, 0.5, 2)

    def seen(self) -> Any:
        return [self.weather[0], self.moisture, self.weather[1], self.lamps]

    def _wanted(self) -> float:
        return 0.7 if self.lamps else 0.25

    def move(self, action: Any) -> float:
        rng = self.np_random
        self.moisture = np.clip(
            self.moisture + 0.05 * (int(action) - 1) + 0.01 * rng.normal(), 0, 1
        )
        self.weather = np.clip(0.97 * self.weather + 0.08 * rng.normal(size=2), -1, 1)
        self.lamps ^= rng.random() < 0.025
        return -abs(self.moisture - self._wanted())

    def script(self) -> Any:
        miss = self._wanted() - self.moisture
        return 1 + int(np.sign(miss)) * (abs(miss) > 0.025)
