env: PongNoFrameskip-v4
synthetic_prefs: true
seed: [1, 2, 3, 4]  # pong_time has seed 0
