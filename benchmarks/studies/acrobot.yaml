env: Acrobot-v1
synthetic_prefs: true
seed: [0, 1, 2]
