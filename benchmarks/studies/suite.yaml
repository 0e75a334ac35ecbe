env:  # the slowest first
  - LunarLander-v3
  - Reacher-v5
  - benchmarks.tasks:cart_pole_aside
  - Acrobot-v1
  - CartPole-v1
  - InvertedPendulum-v5
  - MountainCarContinuous-v0
  - MountainCar-v0
  - Pendulum-v1
teacher: coarse
seed: [11, 12, 13]
