env: [BreakoutNoFrameskip-v4, EnduroNoFrameskip-v4]
mode: [train_policy_with_preferences, train_policy_with_original_rewards]
synthetic_prefs: true
