"""Print the true return that imitation's preference comparisons reach on Pendulum, given a folder and a
seed. The learner, the teacher and the numbers of steps and labels are those of examples/live_reward.py."""

import collections
import sys

import numpy as np
from imitation.algorithms import preference_comparisons as comparisons
from imitation.policies.replay_buffer_wrapper import ReplayBufferRewardWrapper
from imitation.rewards.reward_nets import BasicRewardNet, NormalizedRewardNet
from imitation.util import logger, networks, util
from stable_baselines3 import SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import set_random_seed


class Coarse(comparisons.PreferenceGatherer):
    def __init__(self, rng, log):
        super().__init__(rng, log)
        self.rng, self.seen = rng, collections.deque(maxlen=100)

    def __call__(self, pairs):
        return np.array([self.answer(*(x.rews.sum() for x in pair)) for pair in pairs], np.float32)

    def answer(self, left, right):
        self.seen.extend((left, right))
        if abs(left - right) <= 0.1 * np.ptp(np.percentile(self.seen, [16, 84])) / 2:
            return 0.5
        return float((left > right) != (self.rng.random() < 0.1))


if __name__ == "__main__":
    log, seed = logger.configure(sys.argv[1], ["log"]), int(sys.argv[2])
    set_random_seed(seed)
    rng = np.random.default_rng(seed)
    env, judged = (util.make_vec_env("Pendulum-v1", rng=rng, n_envs=1) for _ in range(2))
    spaces = env.observation_space, env.action_space
    reward = NormalizedRewardNet(
        BasicRewardNet(*spaces, normalize_input_layer=networks.RunningNorm), networks.RunningNorm
    )
    relabelled = {"replay_buffer_class": ReplayBuffer, "reward_fn": reward.predict_processed}
    learner = SAC(
        *("MlpPolicy", env, 1e-3),
        learning_starts=2000,
        policy_kwargs={"net_arch": [64, 64]},
        replay_buffer_class=ReplayBufferRewardWrapper,
        replay_buffer_kwargs=relabelled,
        seed=seed,
    )
    comparisons.PreferenceComparisons(
        comparisons.AgentTrainer(learner, reward, env, rng, 0.05, custom_logger=log),
        reward,
        num_iterations=5,
        preference_gatherer=Coarse(rng, log),
        fragmenter=comparisons.RandomFragmenter(rng, custom_logger=log),
        reward_trainer=comparisons.BasicRewardTrainer(
            comparisons.PreferenceModel(reward),
            comparisons.CrossEntropyRewardLoss(),
            rng,
            epochs=10,
        ),
        fragment_length=45,
        initial_comparison_frac=0.2,
        initial_epoch_multiplier=20,
        query_schedule="constant",
        custom_logger=log,
    ).train(total_timesteps=10_000, total_comparisons=100)
    print(evaluate_policy(learner, judged, 30)[0])
