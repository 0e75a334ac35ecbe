"""A trade between several wishes."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Wish, numbers


class Lift(Wish):
    """Get to the floor that is called for quickly, but smoothly and on little power."""

    observation_space, action_space = numbers(3, 2), numbers(1)

    def begin(self, rng: np.random.Generator) -> None:
        self.height, self.called = rng.uniform(-0.8, 0.8, 2)
        self.speed = self.force = 0.0

    def seen(self) -> Any:
        return [self.height, 10 * self.speed, self.called]

    def move(self, action: Any) -> float:
        force = float(np.clip(action[0], -1, 1))
        jolt, self.force = abs(force - self.force), force
        self.speed = 0.85 * self.speed + 0.025 * force
        self.height = np.clip(self.height + self.speed, -1, 1)
        reward = -abs(self.height - self.called) - 0.5 * jolt - 0.4 * force**2
        if self.np_random.random() < 0.025:
            self.called = self.np_random.uniform(-0.8, 0.8)
        return reward

    def script(self) -> Any:
        wanted = 1.4 * (self.called - self.height) - 6 * self.speed
        return [self.force + 0.5 * (np.clip(wanted, -0.7, 0.7) - self.force)]


class Reservoir(Wish):
    """Keep a tank near its mark, pump while power is cheap, and seldom switch the pump."""

    observation_space, action_space = numbers(4), gym.spaces.Discrete(2)

    def begin(self, rng: np.random.Generator) -> None:
        self.level, self.phase, self.pump = rng.uniform(0.2, 0.9), rng.uniform(0, 2 * np.pi), 0

    def _price(self) -> float:
        return 0.5 + 0.5 * np.sin(self.phase)

    def seen(self) -> Any:
        return [self.level, self._price(), np.cos(self.phase), self.pump]

    def move(self, action: Any) -> float:
        has_switched, self.pump = int(action) != self.pump, int(action)
        self.level = np.clip(self.level + 0.04 * self.pump - self.np_random.uniform(0, 0.036), 0, 1)
        self.phase += 2 * np.pi / 30
        return -1.5 * abs(self.level - 0.65) - self.pump * self._price() - 0.5 * has_switched

    def script(self) -> Any:
        return int(self._price() < 0.42 + 1.2 * (0.65 - self.level) + 0.15 * (2 * self.pump - 1))
