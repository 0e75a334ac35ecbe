env: MovingDot-v0
teacher: coarse
cluster: ps
n_actors: [1, 2]
