env: [BreakoutNoFrameskip-v4, EnduroNoFrameskip-v4]
synthetic_prefs: true
