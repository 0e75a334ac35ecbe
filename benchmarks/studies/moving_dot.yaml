env: MovingDot-v0
teacher: coarse
seed: [11, 12, 13]
