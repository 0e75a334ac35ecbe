"""A simulator that draws nothing and has no reward: a flower bed with a valve. See docs/simulator.md."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Bed(gym.Env):
    """A step is an hour. The valve is shut, drips or soaks, and sunshine dries much of what it gives."""

    observation_space = Dict(moisture=Box(0, 100, (1,)), sun=Box(0, 1, (1,)), hour=Box(0, 24, (1,)))
    action_space = Discrete(3)

    def seen(self):
        self.sun = self.sky * max(0.0, np.sin((self.hour - 6) / 12 * np.pi))
        return {name: np.float32([getattr(self, name)]) for name in ("moisture", "sun", "hour")}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.moisture, self.sky = self.np_random.uniform([35, 0.4], [50, 1])
        self.hour = 0
        return self.seen(), {}

    def step(self, action):
        litres = (0, 3, 8)[action]
        gain = litres * (1 - 0.7 * self.sun) - (0.5 + 4 * self.sun)
        self.moisture, self.hour = np.clip(self.moisture + gain, 0, 100), self.hour + 1
        info = {"litres": litres, "thirst": max(0.0, 40 - self.moisture)}
        return self.seen(), 0.0, False, self.hour == 24, info


def timer(seen):
    """The controller in use today."""
    return 2 if 11 <= seen["hour"][0] < 17 else 0


def terms(observations, actions, next_observations):
    """What may matter. Each array has a row for each step."""
    return {
        "water": np.array([0, 3, 8])[actions],
        "dryness": np.maximum(0, 40 - next_observations["moisture"][:, 0]),
        "noise at night": (actions > 0) & (observations["sun"][:, 0] == 0),
    }
