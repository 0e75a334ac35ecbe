env: Pendulum-v1
synthetic_prefs: true
seed: [0, 1, 2, 3, 4]
