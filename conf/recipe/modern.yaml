# @package _global_
# What learns best for its cost, for each kind of observation and for all heads. Tuned on seeds 100 and up.
recipe:
  name: modern
  kind: null  # from the environment
  vector:  # and discrete values
    tuned: {lr: 1e-3, iqn: {num_atoms: 8}}
    env: {num_envs: 4}
    agent:
      n_step: 5
      cut_traces: true
      scale_returns: true
      double: true
      lr_scale: {end: 0.1, steps: 100_000}
      weight_decay: 0.1
      train_every: 2
      target_every: 200
      epsilon: {end: 0.02, steps: 10_000}
    network: {norm: layer, normalize: true}
  grid:  # images under 36 pixels
    tuned: {lr: 1e-3, qr: {num_atoms: 32}, iqn: {num_atoms: 8}}
    env: {num_envs: 8}
    agent:
      n_step: 3
      cut_traces: true
      scale_returns: true
      lr_scale: {end: 0.3, steps: 1_000_000}
      adam_eps: 1e-3
      weight_decay: 0.1
      train_every: 8
      target_tau: 0.02
      act_averaged: true
      epsilon: {end: 0.1, steps: 40_000}
    network: {encoder: pooled, norm: dense, zero_output: true, normalize: true}
    replay: {capacity: "${tuned:capacity,250_000}"}  # so that a rare early reward is not forgotten
  image:
    steps: 1_000_000
    tuned: {lr: 1e-3, qr: {num_atoms: 32}, iqn: {num_atoms: 8}}
    env: {num_envs: 8}
    agent:
      n_step: 3
      cut_traces: true
      scale_returns: true
      lr_scale: {end: 0.1, steps: 1_000_000}
      adam_eps: 1.5e-4
      weight_decay: 0.1
      batch_size: 32
      learning_starts: 5000
      target_tau: 0.005
      act_averaged: true
      epsilon: {end: 0.01, steps: 25_000}
    network: {encoder: deep_map, hidden: [128], norm: dense, dueling: true, normalize: true}
    hardware: {precision: auto}
  continuous:  # actions, whatever the observation
    tuned: {lr: 1e-3, qr: {num_atoms: 32}, iqn: {num_atoms: 8}}
    env: {num_envs: 4}
    agent:
      n_step: 3
      cut_traces: true
      scale_returns: true
      lr_scale: {end: 0.1, steps: 100_000}
      weight_decay: 0.1
      batch_size: 128
      train_every: 0.5
      target_tau: 0.005
      act_averaged: true
      epsilon: {end: 0, steps: 2000}
    network: {norm: layer, normalize: true}
    actor: {twins: true, target_entropy: -0.5}
