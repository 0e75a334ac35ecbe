env: PongNoFrameskip-v4
synthetic_prefs: true
n_prefs: [250, 500]
seed: [1, 2]
