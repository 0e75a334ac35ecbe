env: CartPole-v1
synthetic_prefs: true
algo: sac
seed: [0, 1, 2]
