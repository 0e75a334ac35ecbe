env: Acrobot-v1
synthetic_prefs: true
