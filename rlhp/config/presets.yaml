# Defaults, as rows. Each row whose `when` holds changes the settings in `set`, from top to bottom.
#
# `when` may name a setting (as the user gave it, or as the rows above left it) or a fact about the
# environment: see `facts` in presets.py. A list means any of its values. Besides the settings, `set`
# may have `clip_seconds`, and `lr_zero_at`: where the learning rate reaches zero, in lengths of the run.

# Which preset an environment gets.
- {when: {}, set: {preset: discrete}}
- {when: {numbers: true}, set: {preset: continuous}}
- {when: {images: true}, set: {preset: pixels}}
- {when: {kind: atari}, set: {preset: atari}}
- {when: {kind: moving_dot}, set: {preset: moving_dot}}

- when: {kind: moving_dot}
  set:
    instructions: >-
      Prefer the clip whose dot is nearer to the centre, or heading there. Any other goal will do
      too, such as a corner, as long as you keep to it.

# `paper` is the settings' own defaults. Every other preset starts from this row.
- when: {preset: [atari, pixels, moving_dot, discrete, continuous]}
  set:
    optimizer: adam
    hold_steps: 100
    dropout: 0.0
    batchnorm: false
    reward_predictor_ckpt_interval: 20
    lr_zero_at: 1.05
- when: {preset: [atari, pixels, moving_dot, discrete, continuous], kind: [other, recorded]}
  set: {clip_seconds: 1.5}

# Images.
- when: {preset: [atari, pixels]}
  set:
    algo: ppo
    frame_size: 42
    frame_stack: 3
    policy_torso: small
    reward_torso: small
    million_timesteps: 0.5
    n_envs: 32
    gamma: 0.97
    gae_lambda: 0.9
    n_prefs: 1000
    n_initial_prefs: 200
    sittings: 10
    label_decay_steps: 1000000.0
    last_label_at: 0.45
    hold_above_ties: 0.8
    n_preds: 2
    n_initial_epochs: 12
    batches_per_label: 1.3
    clips_per_label: 6
    steps_per_pair: 0.0
    batch_pairs: 8
    held_out_share: 0.05
    reward_predictor_learning_rate: 0.004
    rater_error: 0.02
    l2: 0.0003
    surprise_share: 0.9
    l2_rate: 0.0
    sparsity_penalty: 0.25
    reward_std: 0.12
    center_rewards: false
- {when: {preset: pixels}, set: {termination_penalty: 10.0, rewards_goals: true}}
# Games score at rare moments.
- {when: {preset: atari}, set: {sparsity_penalty: 1.0, dead_zone: 0.04}}
# As in the paper: a game of Pong that is won ends too.
- {when: {name: [PongNoFrameskip-v4, PongNoFrameskip-v0, ALE/Pong-v5]}, set: {termination_penalty: 0.0}}

- when: {preset: moving_dot}
  set:
    million_timesteps: 0.3
    n_envs: 64
    gamma: 0.95
    gae_lambda: 0.9
    ent_coef: 0.05  # so that it still explores when a later sitting corrects the reward
    round_updates: 10
    log_interval: 20
    n_prefs: 75
    n_initial_prefs: 30
    sittings: 3
    last_label_at: 0.5
    label_decay_steps: 100000.0
    gather_steps_per_clip: 250
    n_initial_epochs: 100
    batches_per_label: 10.0
    steps_per_pair: 0.0
    held_out_share: 0.1
    progress_gain: 3.0
    sparsity_penalty: 1.0
    l2: 0.001
    l2_rate: 0.0
    reward_predictor_learning_rate: 0.003
    reward_std: 0.2

# Vectors.
- when: {preset: [discrete, continuous]}
  set:
    algo: ppo
    gamma: 0.98
    gae_lambda: 0.9
    million_timesteps: 0.2
    n_prefs: 100
    n_initial_prefs: 30
    sittings: 5
    last_label_at: 0.6
    label_decay_steps: 100000.0
    clips_per_label: 8
    gather_steps_per_clip: 100
    n_initial_epochs: 50
    batches_per_label: 10.0
    steps_per_pair: 0.0
    held_out_share: 0.1
    l2: 0.001
    l2_rate: 0.0
    reward_predictor_learning_rate: 0.001
    reward_std: 0.2
    termination_penalty: 10.0
    rewards_goals: true
# A goal is further off than a fall, and random play may never reach it.
- {when: {preset: discrete}, set: {gamma: 0.99, gae_lambda: 0.95, novelty_until: 5}}
# The penalties flatten the reward where labels say little, which leaves less to exploit.
- {when: {preset: discrete, kind: recorded}, set: {output_penalty: 0.1}}
- {when: {preset: discrete, kind: [other, moving_dot]}, set: {progress_gain: 3.0, progress_bias: 0.13}}
- {when: {preset: continuous, only_bounded_numbers: true, tunes_on_policy: false}, set: {algo: sac}}
- when: {preset: continuous}
  set: {n_initial_epochs: 200, batches_per_label: 20.0, crops: 8, reward_tanh: true, l2: 0.0001}

# What each learner needs.
- {when: {overlap: [always, on_gpu]}, set: {algo: a2c}}
- {when: {algo: a2c, images: false}, set: {n_steps: 8, lr: 0.003}}
- {when: {algo: a2c, images: false, preset: paper}, set: {n_steps: 5, lr: 0.0007}}
- when: {algo: ppo}
  set: {optimizer: adam, n_steps: 64, round_updates: 2, log_interval: 2, policy_ckpt_interval: 10}
- {when: {algo: ppo, images: false}, set: {lr: 0.001, ppo_epochs: 10}}
- when: {algo: ppo, images: true}
  set: {lr: 0.00025, ppo_clip: 0.1, ppo_minibatches: 8, gae_lambda: 0.95}
- when: {algo: ppo, preset: [atari, pixels]}
  set: {optimizer: muon, gamma: 0.98, n_steps: 32, lr: 0.001, ppo_clip: 0.2, ppo_epochs: 3, ppo_minibatches: 4, gae_lambda: 0.94}
- when: {algo: a2c, preset: [atari, pixels]}
  set: {optimizer: muon, million_timesteps: 1.2, n_steps: 8, lr: 0.001, gae_lambda: 0.95, overlap: on_gpu}
- {when: {algo: a2c, optimizer: muon, preset: [atari, pixels]}, set: {lr: 0.003}}
- when: {algo: ppo, optimizer: muon, preset: [atari, pixels]}
  set: {lr: 0.004, ent_coef: 0.05, ent_fades: true}
# Breakout and Enduro learn more slowly with it.
- {when: {algo: ppo, preset: atari, kind: atari, name: [PongNoFrameskip-v4, PongNoFrameskip-v0, ALE/Pong-v5]}, set: {practice_steps: 64}}
- when: {algo: [a2c, ppo], preset: continuous}
  set: {ent_coef: 0.0, n_envs: 32, n_prefs: 200, n_initial_prefs: 50, label_decay_steps: 50000.0, reward_std: 0.05}
- {when: {algo: ppo, preset: continuous}, set: {n_steps: 32, lr: 0.003, ppo_minibatches: 2}}
- when: {algo: sac}
  set:
    million_timesteps: 0.02
    n_envs: 4
    n_steps: 8
    lr: 0.001
    sac_units: 128
    sac_batch: 128
    sac_recent_share: 0.5
    round_updates: 8
    log_interval: 8
    policy_ckpt_interval: 64
    label_decay_steps: 20000.0
    reward_std: 1.0
- {when: {algo: sac, preset: continuous}, set: {n_prefs: 40, n_initial_prefs: 10, clips_per_label: 4}}
- {when: {algo: sac, preset: continuous, many_joints: false}, set: {sparsity_penalty: 1.0, progress_gain: 3.0, refit_epochs: 60}}
- {when: {algo: sac, numbers: false}, set: {sac_entropy: 0.3}}

# Bodies with many joints take longer. Held actions throw them over, and they would learn to move like that.
- when: {preset: continuous, many_joints: true}
  set: {hold_steps: 1, gamma: 0.99, n_prefs: 175, n_initial_prefs: 25, sittings: 10, label_decay_steps: 300000.0}
- when: {algo: [a2c, ppo], preset: continuous, many_joints: true}
  set: {million_timesteps: 1.0, n_prefs: 700, n_initial_prefs: 175, gae_lambda: 0.95, n_steps: 64, lr: 0.001, ppo_minibatches: 4}
- when: {algo: sac, preset: continuous, many_joints: true}
  set: {million_timesteps: 0.2, sac_warmup_steps: 4000, round_updates: 32, log_interval: 32, policy_ckpt_interval: 256}

# Recordings get no second round of labels, so all count, and a bootstrap shows how well they generalise.
- {when: {kind: recorded}, set: {max_prefs: 1000000, held_out_share: null}}

- when: {test_mode: true}
  set:
    million_timesteps: 0.002
    n_envs: 4
    n_prefs: 16
    n_initial_prefs: 8
    n_initial_epochs: 1
    batches_per_label: 0.0
    refit_epochs: 0
    batch_pairs: 4
    steps_per_pair: 100.0
    gather_steps_per_clip: 25
    log_interval: 10
    sac_batches_per_step: 0.05
