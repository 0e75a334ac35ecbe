"""The benchmarks' tasks that no registry has as they are needed."""

from __future__ import annotations

from typing import Any

import gymnasium as gym


class _Aside(gym.Wrapper):
    def step(self, action: Any) -> tuple[Any, ...]:
        observation, _, *rest = self.env.step(action)
        return (observation, 1 - abs(float(observation[0]) - 1.2) / 2.4, *rest)


def cart_pole_aside(render_mode: str | None = None) -> gym.Env:
    """CartPole, to be balanced at x = 1.2. Balancing at the centre scores 250."""
    return _Aside(gym.make("CartPole-v1", render_mode=render_mode))


def walker_walk() -> gym.Env:
    """It needs dm_control and Shimmy."""
    return gym.make("shimmy:dm_control/walker-walk-v0")


def door_open() -> gym.Env:
    """It needs Meta-World."""
    return gym.make("metaworld:Meta-World/MT1", env_name="door-open-v3")
