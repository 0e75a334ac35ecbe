env: BreakoutNoFrameskip-v4
synthetic_prefs: true
million_timesteps: 1.8
