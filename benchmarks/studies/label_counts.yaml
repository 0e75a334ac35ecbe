env: [MovingDot-v0, Pendulum-v1, CartPole-v1]
synthetic_prefs: true
n_prefs: [10, 20]
seed: [0, 1, 2]
