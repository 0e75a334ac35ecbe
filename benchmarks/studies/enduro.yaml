env: EnduroNoFrameskip-v4
synthetic_prefs: true
