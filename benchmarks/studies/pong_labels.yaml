env: PongNoFrameskip-v4
teacher: coarse
n_prefs: [125, 250, 500]
seed: 11
