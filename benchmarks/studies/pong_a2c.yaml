env: PongNoFrameskip-v4
teacher: coarse
algo: a2c
