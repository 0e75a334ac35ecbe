"""A manner or a path."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.wishes.world import Puck, Wish, bump, numbers


class Oval(Puck):
    """Go anticlockwise round an oval that lies off the centre."""

    centre, radii = np.array([-0.25, 0.15]), np.array([0.6, 0.4])

    def _bearings(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The way along the oval, the way outwards, and the size of the oval that the puck is on."""
        offset = (self.place - self.centre) / self.radii
        size = float(np.hypot(*offset)) + 1e-6
        along = np.array([-offset[1], offset[0]]) * self.radii
        return along / (np.hypot(*along) + 1e-6), offset * self.radii / size, size

    def move(self, action: Any) -> float:
        self.slide(action)
        along, _, size = self._bearings()
        return 10 * float(self.velocity @ along) * bump(size - 1, 0.5)

    def script(self) -> Any:
        along, outwards, size = self._bearings()
        return self.push_for(0.08 * along + 0.3 * (0.93 - size) * outwards)


class Slalom(Wish):
    """Steer a skier along a winding line. The slope goes round, and the choices are left, none, right."""

    observation_space, action_space = numbers(3), gym.spaces.Discrete(3)

    def begin(self, rng: np.random.Generator) -> None:
        self.down, self.across, self.drift = rng.uniform(-1, 1), rng.uniform(-0.8, 0.8), 0.0

    def seen(self) -> Any:
        return [self.down, self.across, self.drift / 0.1]

    @staticmethod
    def _line(down: float) -> float:
        return 0.15 + 0.6 * np.sin(np.pi * down + 0.7)

    def move(self, action: Any) -> float:
        self.drift = 0.8 * self.drift + 0.02 * (int(action) - 1)
        self.across = np.clip(self.across + self.drift, -1, 1)
        self.down = (self.down + 1.03) % 2 - 1
        return bump(self.across - self._line(self.down), 0.3)

    def script(self) -> Any:
        miss = self._line(self.down + 0.09) - self.across - 2.5 * self.drift
        return 1 + int(np.sign(miss)) * (abs(miss) > 0.02)
