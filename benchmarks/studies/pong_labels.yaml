env: PongNoFrameskip-v4
teacher: coarse
n_prefs: [125, 250, 500, 1000]
seed: 46
