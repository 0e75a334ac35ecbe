env: benchmarks.tasks:door_open
teacher: perfect
n_prefs: 1000
