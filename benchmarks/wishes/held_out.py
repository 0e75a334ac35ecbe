"""Wishes that were written once the recipe had settled, and took no part in tuning it."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Wish, bump, numbers


class Crab(Wish):
    """Scuttle to the left of where you face, while the current turns you. It is pushed along the two
    axes of the world, and sees its velocity and its heading."""

    observation_space, action_space, steps = numbers(4), numbers(2), 100

    def begin(self, rng: np.random.Generator) -> None:
        self.velocity, self.heading = np.zeros(2), rng.uniform(-np.pi, np.pi)
        self.turn = rng.uniform(-0.08, 0.08)

    def seen(self) -> Any:
        return [*self.velocity, np.cos(self.heading), np.sin(self.heading)]

    def move(self, action: Any) -> float:
        self.velocity = 0.75 * self.velocity + 0.25 * np.clip(action, -1, 1)
        self.heading += self.turn
        ahead = np.array([np.cos(self.heading), np.sin(self.heading)])
        return float(self.velocity @ [-ahead[1], ahead[0]] - abs(self.velocity @ ahead))

    def script(self) -> Any:
        left = np.array(
            [-np.sin(self.heading + 4 * self.turn), np.cos(self.heading + 4 * self.turn)]
        )
        return left / np.abs(left).max()


class Temper(Wish):
    """Heat a blade, then quench it, and then keep it warm. The choices are to cool, to wait and to
    heat. It also sees the draught, which does not matter."""

    observation_space, action_space, steps = numbers(2), gym.spaces.Discrete(3), 90
    aims = 0.7, -0.6, 0.2

    def begin(self, rng: np.random.Generator) -> None:
        self.heat, self.draught, self.done = rng.uniform(-0.3, 0.3), 0.0, 0

    def seen(self) -> Any:
        return [self.heat, self.draught]

    def move(self, action: Any) -> float:
        self.draught = np.clip(0.9 * self.draught + 0.2 * self.np_random.normal(), -1, 1)
        self.heat = np.clip(self.heat + 0.1 * (int(action) - 1), -1, 1)
        self.done += self.done < 2 and abs(self.heat - self.aims[self.done]) < 0.1
        return 0.5 * self.done + 0.5 * bump(self.heat - self.aims[self.done], 0.6)

    def script(self) -> Any:
        miss = self.aims[self.done] - self.heat
        return 1 + int(np.sign(miss)) * (abs(miss) > 0.06)


class Diver(Wish):
    """The reef is lovely, and the deeper the more so. But the dive only counts if it ends at the
    surface with little air left, and drowning is worse than never diving."""

    observation_space, action_space, steps = numbers(2), numbers(1), 100

    def begin(self, rng: np.random.Generator) -> None:
        self.depth, self.air = rng.uniform(0.1, 0.4), rng.uniform(0.7, 1)

    def seen(self) -> Any:
        return [self.depth, self.air]

    def move(self, action: Any) -> float:
        self.depth = np.clip(self.depth + 0.06 * np.clip(action[0], -1, 1), 0, 1)
        self.air -= 0.015
        self.is_over = self.depth == 0 or self.air <= 0
        return 0.3 * self.depth + (20 * (1 - self.air) if self.depth == 0 else -15 * self.is_over)

    def script(self) -> Any:
        return [1.0 if self.air / 0.015 > self.depth / 0.06 + 4 else -1.0]
