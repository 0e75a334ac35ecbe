env: BreakoutNoFrameskip-v4
mode: train_policy_with_original_rewards
million_timesteps: 1.8
