"""Teach Hopper to backflip, as in Christiano et al. 2017. It needs `pip install 'gymnasium[mujoco]'`.

    python backflip.py            a scripted teacher gives the labels
    python backflip.py --people   you give them, on the page

Other flags are rlhp's settings, such as --seed=1.
"""

import math
import sys

import gymnasium as gym
import numpy as np

import rlhp

INSTRUCTIONS = (
    "Prefer the clip that turns further backwards (anticlockwise), and then the higher one."
)


def hopper(render_mode=None):
    """Falling over does not end an episode. The torso's angle repeats with each turn."""
    view = {"width": 320, "height": 240, "camera_name": "track"}
    env = gym.make("Hopper-v5", terminate_when_unhealthy=False, render_mode=render_mode, **view)

    def wrap_angle(observation):
        observation[1] = math.remainder(observation[1], math.tau)
        return observation

    return gym.wrappers.TransformObservation(env, wrap_angle, env.observation_space)


def flips(clip: rlhp.Clip) -> float:
    """OpenAI's scripted stand-in for a person: turn backwards, and high, and on the spot."""
    seen, actions = clip.next_frames["vector"], np.clip(clip.actions, -1, 1)
    work = (actions * seen[:, 8:11]).sum(axis=1)
    return (-seen[:, 7] * (1 + 0.3 * seen[:, 0] + 0.1 * work - 0.05 * seen[:, 5])).sum()


def teacher(left: rlhp.Clip, right: rlhp.Clip) -> str:
    return "left" if flips(left) > flips(right) else "right"


def backward_turns(run: rlhp.Run, seed: int) -> float:
    """In one episode of 8 s, by the torso's angle."""
    env = hopper()
    agent, (observation, _), is_over = run.policy(env), env.reset(seed=seed), False
    while not is_over:
        observation, _, _, is_over, _ = env.step(agent.act(observation))
    return -env.unwrapped.data.qpos[2] / math.tau


if __name__ == "__main__":
    flags = dict(word[2:].partition("=")[::2] for word in sys.argv[1:])
    asks = (
        {"instructions": INSTRUCTIONS} if flags.pop("people", None) == "" else {"teacher": teacher}
    )
    settings = {"n_prefs": 200, "million_timesteps": 0.15}
    run = rlhp.train(hopper, **{**settings, **asks, **flags})
    print("backward turns:", *(f"{backward_turns(run, seed):.1f}" for seed in range(5)))
    run.evaluate(episodes=1, video=run.folder / "backflip.gif")
