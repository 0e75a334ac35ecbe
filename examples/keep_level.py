"""Teach Enduro's car to keep level with the other cars, as in Christiano et al. 2017. The game itself
pays for passing them. It needs `pip install ale-py`.

    python keep_level.py            a scripted teacher gives the labels
    python keep_level.py --people   you give them, on the page

Other flags are rlhp's settings, such as --seed=1.
"""

import sys

import ale_py
import gymnasium as gym
import numpy as np

import rlhp

INSTRUCTIONS = "Prefer the clip in which the other cars drift less against yours, and best of all one stays beside it."
ROAD = slice(52, 155)  # the rows between the horizon and the dashboard
OWN_ROWS, ONE_CAR = 18, 200  # the lowest ones; and the most pixels that one car and the verges take
SPEED, THEIR_SPEED = (
    22,
    24,
)  # the place of the car's speed in the console's memory; and the others' speed


class Enduro(gym.Wrapper):
    """It shows the road alone, in grey. `info` is for the scripted teacher and for `evaluate`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}

    def __init__(self):
        gym.register_envs(ale_py)
        how = {"obs_type": "grayscale", "render_mode": "rgb_array", "max_episode_steps": 1000}
        super().__init__(gym.make("ALE/Enduro-v5", **how))
        self.observation_space = gym.spaces.Box(0, 255, (ROAD.stop - ROAD.start, 160, 1), "uint8")

    def reset(self, **how):
        return self.env.reset(**how)[0][ROAD, :, None], {}

    def step(self, action):
        screen, _, terminated, truncated, _ = self.env.step(action)
        beside = screen[ROAD][-OWN_ROWS:, 8:]
        drawn = (beside != np.median(beside)).sum()
        drift = abs(int(self.unwrapped.ale.getRAM()[SPEED]) - THEIR_SPEED) / THEIR_SPEED
        info = {"level": float(drawn > ONE_CAR), "drift": drift}
        return screen[ROAD, :, None], 0.0, terminated, truncated, info

    def render(self):
        return self.env.render()[ROAD]


def teacher(left: rlhp.Clip, right: rlhp.Clip) -> str:
    lead = np.subtract(*(np.sum(x.info["level"] - 2 * x.info["drift"]) for x in (left, right)))
    return "equal" if abs(lead) < 2 else "left" if lead > 0 else "right"


if __name__ == "__main__":
    flags = dict(word[2:].partition("=")[::2] for word in sys.argv[1:])
    asks = (
        {"instructions": INSTRUCTIONS} if flags.pop("people", None) == "" else {"teacher": teacher}
    )
    run = rlhp.train(Enduro, **{"preset": "atari", **asks, **flags})
    print(run.evaluate(episodes=10, video=run.folder / "keep_level.gif"))
