"""Train Stable-Baselines3's SAC on a reward that is taught meanwhile. It needs `pip install stable-baselines3`.

python live_reward.py runs/live          you give the labels, on the page
python live_reward.py runs/live coarse   a synthetic teacher gives them
"""

import sys

import gymnasium as gym
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import rlhp

ROUNDS, STEPS, LABELS = 5, 2000, 20  # of each round


def relabel(buffer, live):
    """Old steps get the newest reward. The buffer holds actions from -1 to 1, and Pendulum's go to 2."""
    rows = slice(buffer.size())
    steps = (
        buffer.observations[rows, 0],
        2 * buffer.actions[rows, 0],
        buffer.next_observations[rows, 0],
    )
    buffer.rewards[rows, 0] = live.reward(*steps)


def train(folder, teacher=None, seed=0):
    seed = int(seed)
    env = gym.make("Pendulum-v1", render_mode=None if teacher else "rgb_array")
    settings = {"teacher": teacher} if teacher else {"instructions": "Upright and still is best."}
    settings.update(n_prefs=ROUNDS * LABELS, seed=seed)
    with rlhp.LiveReward(folder, env.observation_space, env.action_space, 30, **settings) as live:
        sizes = {"learning_starts": STEPS, "policy_kwargs": {"net_arch": [64, 64]}}
        learner = SAC("MlpPolicy", live.wrap(env), 1e-3, seed=seed, **sizes)
        learner.learn(STEPS)
        for done in range(ROUNDS):
            live.wait_for_labels((done + 1) * LABELS)
            relabel(learner.replay_buffer, live)
            learner.learn(STEPS, reset_num_timesteps=False)
    return evaluate_policy(learner, Monitor(gym.make("Pendulum-v1")), 30)[0]


if __name__ == "__main__":
    print(f"true return: {train(*sys.argv[1:]):.0f}")
