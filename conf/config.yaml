# Later entries win, and the command line wins over all. Every period counts environment steps.
# The values below are a plain agent's. A recipe changes some, by the kind of observation that the environment has.
defaults:
  - _self_
  - algorithm: auto
  - head: c51
  - projection: linear
  - support: env
  - policy: greedy
  - target: bellman
  - replay: uniform
  - optimizer: adam
  - exploration: epsilon_greedy
  - recipe: modern
  - env: cartpole
  - data: null
  - hardware: auto
  - logger: wandb
  - experiment: null
  - override hydra/launcher: distq
  - override hydra/help: distq
  - override hydra/job_logging: none

name: null  # a new folder for every launch
seed: 0
steps: 100_000
init: null  # a run whose weights this one starts from

# ${tuned:key,default} is the environment's value for this head, or for all heads, or the default.
tuned:
  iqn: {num_atoms: 32}  # levels for each sample; each costs a pass through the last layers

head:
  num_atoms: ${tuned:num_atoms,51}
  kappa: ${tuned:kappa,0}
  tail: null  # the share of worst outcomes in which iqn draws most levels

agent:
  gamma: 0.99
  n_step: 1
  cut_traces: false  # whether an n-step return stops before an exploring action
  double: false
  scale_returns: false  # whether heads and the actor work in units of the returns' own scale
  lr: ${tuned:lr,1e-3}
  lr_scale: {start: 1.0, end: 1.0, steps: 0}  # multiplies lr
  adam_eps: 1e-8
  weight_decay: 0.0  # as in AdamW, of the layers that LayerNorm follows
  max_grad_norm: null
  batch_size: 64
  learning_starts: 1000
  train_every: 4  # steps for each update. 0.25 makes four updates for each step
  target_every: 250
  target_tau: null  # Polyak averaging after each update, in place of copies
  act_averaged: false  # whether that average acts, is evaluated and is saved
  epsilon: {start: 1.0, end: 0.05, steps: 20_000}
  explore_for: 1  # steps of one environment for which a random action is held

network:
  hidden: [128, 128]
  encoder: auto
  encoder_kwargs: {}
  norm: none
  activation: relu
  dueling: false
  noisy: false
  noisy_sigma: 0.5  # Fortunato et al. 2018
  zero_output: false  # whether the output layer's weights start at 0
  rescale: false  # vectors, by their space's bounds
  normalize: false  # vectors and images, by the values in the replay

actor:  # for continuous actions
  hidden: [128, 128]
  target_entropy: -1.0  # for each dimension (Haarnoja et al. 2018)
  critics: 1
  twins: false
  entropy_bonus: false
  drop: 0.0

env:
  num_envs: 1
  workers: auto  # a process for each copy of your own environment; 0 is for breakpoints
  wrappers: []
  outputs: []
  action_mask: false
  channels: auto
  finite_horizon: false
replay: {capacity: 100_000, sequence_length: 0}
eval: {every: 10_000, episodes: auto, epsilon: 0.0, max_steps: 10_000, env: {}}  # as in +eval.env.kwargs.split=test
log: {every: 1000, info: []}
checkpoint: {every: 20_000}
callbacks: {}  # Lightning's, as in +callbacks.NAME._target_=my.Callback
trainer: {}  # as in +trainer.profiler=simple or +trainer.max_time=00:00:30:00

hardware:
  threads: null  # 1 for a small network, otherwise the job's share of the cores
  precision: float32
  capture: auto  # whether updates are packed and replayed
  # The rest are for sweeps.
  jobs: null  # processes at once; by default as many as the cores and the memory allow
  pack: null  # the most jobs in one process
  retries: 2
  stall_seconds: 600

hydra:
  output_subdir: null
  run:
    dir: outputs/${folder:${name}}
  sweep:
    dir: multirun/${folder:${name}}
  hydra_logging:  # a sweeper's messages, and no other library's
    root: {level: WARNING}
    loggers: {hydra_plugins: {level: INFO}}
