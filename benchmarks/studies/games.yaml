env:
  - BeamRiderNoFrameskip-v4
  - BoxingNoFrameskip-v4
  - BreakoutNoFrameskip-v4
  - EnduroNoFrameskip-v4
  - FreewayNoFrameskip-v4
  - PongNoFrameskip-v4
  - QbertNoFrameskip-v4
  - SeaquestNoFrameskip-v4
teacher: coarse
seed: [46]
