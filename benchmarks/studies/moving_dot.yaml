env: MovingDot-v0
synthetic_prefs: true
seed: [0, 1, 2, 3, 4]
