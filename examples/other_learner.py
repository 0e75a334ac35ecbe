"""Train Stable-Baselines3 on an exported reward. It needs neither rlhp nor TensorFlow.

rlhp train_policy_with_preferences Pendulum-v1 --synthetic_prefs --log_dir runs/pendulum
rlhp export runs/pendulum onnx
pip install stable-baselines3 onnxruntime
python other_learner.py onnx/reward.onnx
"""

import sys

import gymnasium as gym
import onnxruntime


class ExportedReward(gym.Wrapper):
    def __init__(self, env, path):
        super().__init__(env)
        self._reward = onnxruntime.InferenceSession(path)

    def reset(self, **options):
        self._seen, info = self.env.reset(**options)
        return self._seen, info

    def step(self, action):
        result, _, terminated, truncated, info = self.env.step(action)
        step = {"observation": self._seen, "action": action, "next_observation": result}
        batch = {name: [value] for name, value in step.items()}
        (reward,), (ending,) = self._reward.run(["reward", "ending"], batch)
        self._seen = result
        return result, float(reward + terminated * ending), terminated, truncated, info


if __name__ == "__main__":
    from stable_baselines3 import SAC
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    env = ExportedReward(gym.make("Pendulum-v1"), sys.argv[1])
    learner = SAC(
        "MlpPolicy", env, learning_rate=1e-3, policy_kwargs={"net_arch": [64, 64]}, seed=0
    )
    learner.learn(10_000)
    print(f"true return: {evaluate_policy(learner, Monitor(gym.make('Pendulum-v1')), 50)[0]:.0f}")
