env: Pendulum-v1
teacher: mistaken
n_prefs: 80
seed: [0, 1, 2, 3, 4]
