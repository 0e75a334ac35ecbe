"""In MountainCar, random play never reaches the flag, so every first pair is a tie. Five scripted
demonstrations show the agent the way from the start."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import rlhp

ENV = "MountainCar-v0"


def record(folder: Path, episodes: int = 5) -> Path:
    """The demonstrator pushes in the direction that the car is already going."""
    folder.mkdir(parents=True, exist_ok=True)
    env = gym.make(ENV)
    for episode in range(episodes):
        observations, actions, ends = [env.reset(seed=episode)[0]], [], ()
        while not any(ends):
            actions.append(2 if observations[-1][1] > 0 else 0)
            observation, _, *ends, _ = env.step(actions[-1])
            observations.append(observation)
        np.savez(folder / f"{episode}.npz", observations=observations, actions=actions)
    return folder


if __name__ == "__main__":
    demos = record(Path("runs/car-demonstrations"))
    run = rlhp.train(ENV, demos=demos, n_prefs=50, seed=int(*sys.argv[1:]), synthetic_prefs=True)
    print(f"mean return: {run.evaluate()['mean_return']:.0f} (-200 never reaches the flag)")
