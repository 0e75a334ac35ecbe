env: MovingDot-v0
teacher: mistaken
n_prefs: 150
seed: [0, 1, 2, 3, 4]
