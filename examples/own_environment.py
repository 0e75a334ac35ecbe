"""Train on an environment of your own, with a teacher of your own.

To label it yourself instead, in this folder: rlhp train_policy_with_preferences own_environment:Slider
"""

import gymnasium as gym
import numpy as np

import rlhp


class Slider(gym.Env):
    """A block on a rail, which should stay in the middle."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"
    observation_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    action_space = gym.spaces.Box(-0.2, 0.2, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-1, 1, 1).astype(np.float32), 0
        return self.position, {}

    def step(self, action):
        self.position, self.steps = np.clip(self.position + action, -1, 1), self.steps + 1
        return self.position, -abs(self.position[0]), False, self.steps == 50, {}

    def render(self):
        picture, x = np.zeros((60, 210, 3), np.uint8), int(100 + 100 * self.position[0])
        picture[20:40, x : x + 10] = (255, 160, 0)
        return picture


def nearer_the_middle(left: rlhp.Clip, right: rlhp.Clip) -> str:
    distances = [np.abs(clip.frames["vector"]).mean() for clip in (left, right)]
    return "left" if distances[0] < distances[1] else "right"


if __name__ == "__main__":
    run = rlhp.train(
        Slider,
        teacher=nearer_the_middle,
        n_prefs=40,
        million_timesteps=0.006,
        log_dir="runs/slider",
    )
    print(f"mean return: {run.evaluate(episodes=20)['mean_return']:.1f}")
