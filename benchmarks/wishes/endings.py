"""An ending that outweighs a long, pleasant wait."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Wish, numbers


class Balloon(Wish):
    """The view is best from high up, but a soft landing is worth far more. A hard one, or drifting
    off through the top, just ends the trip."""

    observation_space, action_space = numbers(2, 3), numbers(1)
    steps = 80

    def begin(self, rng: np.random.Generator) -> None:
        self.height, self.climb = rng.uniform(0.8, 1.4), 0.0

    def seen(self) -> Any:
        return [self.height, 10 * self.climb]

    def move(self, action: Any) -> float:
        self.climb = 0.9 * self.climb + 0.012 * np.clip(action[0], -1, 1)
        self.height += self.climb
        self.is_over = not 0 < self.height < 2.5
        is_soft = self.height <= 0 and self.climb > -0.04
        return 0.05 + 0.03 * self.height + 40 * is_soft

    def script(self) -> Any:
        return np.clip([(-0.03 - 0.9 * self.climb) / 0.012], -1, 1)


class Garden(Wish):
    """Strolling is pleasant, and leaving by the gate is better. Falling into the pond ends the stroll
    too. The choices are the four directions, and standing."""

    observation_space, action_space = numbers(2), gym.spaces.Discrete(5)
    steps = 60
    ways = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    gate, pond = np.array([0.7, 0.6]), np.array([0.3, -0.5])

    def begin(self, rng: np.random.Generator) -> None:
        self.place = rng.uniform([-0.9, -0.3], [-0.3, 0.5])

    def seen(self) -> Any:
        return self.place

    def move(self, action: Any) -> float:
        step = 0.1 * self.ways[int(action)] + 0.01 * self.np_random.normal(size=2)
        self.place = np.clip(self.place + step, -1, 1)
        has_left, has_fallen = (np.hypot(*(self.place - x)) < 0.3 for x in (self.gate, self.pond))
        self.is_over = has_left or has_fallen
        return 0.1 + 25 * has_left

    def script(self) -> Any:
        return int(np.argmax(self.ways @ (self.gate - self.place)))
