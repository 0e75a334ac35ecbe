env: MovingDot-v0
synthetic_prefs: true
cluster: ps
n_actors: [1, 2]
