"""What the wishes have in common."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np


class Wish(gym.Env):
    """Subclasses give `begin`, `seen`, `move` and `script`. Every episode lasts at most `steps`."""

    metadata = {"render_fps": 20}
    steps = 150

    def begin(self, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def seen(self) -> Any:
        raise NotImplementedError

    def move(self, action: Any) -> float:
        """Return the reward. It sets `is_over` to terminate."""
        raise NotImplementedError

    def script(self) -> Any:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.time, self.is_over = 0, False
        self.begin(self.np_random)
        return np.array(self.seen(), np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = float(self.move(action))
        self.time += 1
        seen = np.array(self.seen(), np.float32)
        return seen, reward, bool(self.is_over), self.time >= self.steps, {}


def numbers(count: int, bound: float = 1.0) -> gym.spaces.Box:
    return gym.spaces.Box(-bound, bound, (count,), np.float32)


def bump(distance: float, width: float) -> float:
    return float(np.exp(-((distance / width) ** 2)))


class Puck(Wish):
    """It slides in a walled square, and is pushed along each axis."""

    observation_space, action_space = numbers(4), numbers(2)
    drag, push = 0.2, 0.016

    def begin(self, rng: np.random.Generator) -> None:
        self.place, self.velocity = rng.uniform(-0.8, 0.8, 2), np.zeros(2)

    def seen(self) -> Any:
        return [*self.place, *(self.velocity * self.drag / self.push).clip(-1, 1)]

    def slide(self, action: Any) -> None:
        wanted = (1 - self.drag) * self.velocity + self.push * np.clip(action, -1, 1)
        reached = np.clip(self.place + wanted, -1, 1)
        self.place, self.velocity = reached, reached - self.place

    def push_for(self, velocity: Any) -> np.ndarray:
        push = (velocity - (1 - self.drag) * self.velocity) / self.push
        return push / max(1, np.abs(push).max())

    def gap_to(self, place: Any) -> float:
        return float(np.hypot(*(self.place - place)))
