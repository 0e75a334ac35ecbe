env:
  - BeamRiderNoFrameskip-v4
  - BoxingNoFrameskip-v4
  - BreakoutNoFrameskip-v4
  - EnduroNoFrameskip-v4
  - FreewayNoFrameskip-v4
  - PongNoFrameskip-v4
  - QbertNoFrameskip-v4
  - SeaquestNoFrameskip-v4
mode: train_policy_with_original_rewards
seed: [46]
