env: PongNoFrameskip-v4
synthetic_prefs: true
seed: [0, 1, 2]
