env: PongNoFrameskip-v4
teacher: coarse
seed: [11, 12, 13, 14]
