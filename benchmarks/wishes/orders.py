"""An order in time, which one observation does not show."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Puck, Wish, bump, numbers


class Errand(Puck):
    """Call at the shop, and then go home and stay there. Nothing shows whether it has called."""

    steps = 100
    shop, home = np.array([0.5, -0.45]), np.array([-0.4, 0.35])

    def begin(self, rng: np.random.Generator) -> None:
        super().begin(rng)
        self.has_called = False

    def _goal(self) -> np.ndarray:
        return self.home if self.has_called else self.shop

    def move(self, action: Any) -> float:
        before = self.gap_to(self._goal())
        self.slide(action)
        gap = self.gap_to(self._goal())
        reward = 5 * (before - gap) + 0.5 * self.has_called * bump(gap, 0.35)
        self.has_called = self.has_called or gap < 0.3
        return reward

    def script(self) -> Any:
        return self.push_for(0.25 * (self._goal() - self.place))


class Wave(Wish):
    """Wave an arm to and fro between two marks. Only the angle is seen, and the action is a speed."""

    observation_space, action_space = numbers(1), numbers(1)
    marks = -0.3, 0.7

    def begin(self, rng: np.random.Generator) -> None:
        self.angle, self.heading = rng.uniform(*self.marks), 1

    def seen(self) -> Any:
        return [self.angle]

    def move(self, action: Any) -> float:
        before = np.clip(self.angle, *self.marks)
        self.angle = np.clip(self.angle + 0.08 * np.clip(action[0], -1, 1), -1, 1)
        reward = self.heading * (np.clip(self.angle, *self.marks) - before)
        if not self.marks[0] < self.angle < self.marks[1]:
            self.heading = 1 if self.angle <= self.marks[0] else -1
        return reward

    def script(self) -> Any:
        return [self.heading]


class Shuttle(Puck):
    """Carry loads from a pile to a bay, again and again. Only an arrival at the right end counts."""

    steps = 200
    ends = np.array([-0.5, -0.3]), np.array([0.45, 0.2])

    def begin(self, rng: np.random.Generator) -> None:
        super().begin(rng)
        self.is_loaded = False

    def move(self, action: Any) -> float:
        self.slide(action)
        has_arrived = self.gap_to(self.ends[self.is_loaded]) < 0.35
        self.is_loaded ^= has_arrived
        return has_arrived - 0.02 * self.gap_to(self.ends[self.is_loaded])

    def script(self) -> Any:
        return self.push_for(self.ends[self.is_loaded] - self.place)


class Pilgrim(Wish):
    """Walk to a well, and after that to a camp. The choices are the four ways and rest."""

    observation_space, action_space, steps = numbers(2), gym.spaces.Discrete(5), 80
    ways = 0.07 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [0, 0]])
    well, camp = np.array([0.6, 0.55]), np.array([-0.3, -0.5])

    def begin(self, rng: np.random.Generator) -> None:
        self.place, self.has_drunk = rng.uniform(-0.7, 0.7, 2), False

    def seen(self) -> Any:
        return self.place

    def _way(self) -> np.ndarray:
        return (self.camp if self.has_drunk else self.well) - self.place

    def move(self, action: Any) -> float:
        self.place = np.clip(self.place + self.ways[int(action)], -1, 1)
        self.has_drunk = self.has_drunk or np.hypot(*self._way()) < 0.2
        return 1.5 * self.has_drunk - float(np.hypot(*self._way()))

    def script(self) -> Any:
        return int(np.square(self.ways - self._way()).sum(axis=1).argmin())
