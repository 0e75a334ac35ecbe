env: HalfCheetah-v5
synthetic_prefs: true
seed: [0, 1]
