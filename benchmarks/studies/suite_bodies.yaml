env: [HalfCheetah-v5, Hopper-v5]
teacher: coarse
seed: [11, 12]
