env: Pendulum-v1
mode: train_policy_with_original_rewards
seed: [0, 1, 2]
