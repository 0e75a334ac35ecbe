env: PongNoFrameskip-v4
teacher: coarse
seed: [12, 13, 14, 15]
