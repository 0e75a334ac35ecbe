"""Train one of SBX's learners on Hopper, until the mean of its last ten episodes reaches a score or its time
is up, and print its best such mean. It is given the learner, the score, the most seconds, and a seed."""

import sys
import time

import sbx
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

EPISODES = 10
# Eight updates at once are compiled as one program. PPO's sizes are those of its paper.
REPLAYING = {"train_freq": 8, "gradient_steps": 8, "learning_starts": 5000}
LEARNERS = {
    "SAC": REPLAYING,
    "TQC": REPLAYING,
    "CrossQ": {**REPLAYING, "policy_kwargs": {"net_arch": [256, 256]}},
    "PPO": {"n_steps": 256},
}


class Until(BaseCallback):
    def __init__(self, score: float, seconds: float) -> None:
        super().__init__()
        self._score, self._limit, self._started = score, seconds, time.monotonic()
        self.best = 0.0

    def _on_step(self) -> bool:
        returns = [episode["r"] for episode in self.model.ep_info_buffer or ()][-EPISODES:]
        self.best = max(self.best, sum(returns) / EPISODES)
        return self.best < self._score and time.monotonic() - self._started < self._limit


if __name__ == "__main__":
    name, (score, seconds, seed) = sys.argv[1], map(float, sys.argv[2:])
    until, env = Until(score, seconds), make_vec_env("Hopper-v5", 8 if name == "PPO" else 1)
    how = {"seed": int(seed), **LEARNERS[name]}
    model = getattr(sbx, name)("MlpPolicy", VecNormalize(env) if name == "PPO" else env, **how)
    model.learn(10**8, until)
    print(until.best)
