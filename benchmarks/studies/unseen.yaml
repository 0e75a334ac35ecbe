env: [FrozenLake-v1, CliffWalking-v1, InvertedDoublePendulum-v5]
teacher: coarse
seed: [0]
