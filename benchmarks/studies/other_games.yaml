env: [SpaceInvadersNoFrameskip-v4, MsPacmanNoFrameskip-v4]
teacher: coarse
seed: 46
