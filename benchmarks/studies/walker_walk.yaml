env: benchmarks.tasks:walker_walk
teacher: perfect
n_prefs: 100
