env: PongNoFrameskip-v4
synthetic_prefs: true
algo: a2c
