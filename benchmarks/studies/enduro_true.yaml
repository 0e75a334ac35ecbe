env: EnduroNoFrameskip-v4
mode: train_policy_with_original_rewards
hold_above_ties: 0  # it explores as the run from labels does
