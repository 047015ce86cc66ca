format: 3
name: actor
seed: 0
steps: 300
init: null
recipe:
  name: modern
  kind: continuous
algorithm:
  _target_: null
  name: auto
env:
  _target_: distq.envs.registered.Registered
  name: pendulum
  num_envs: 4
  workers: auto
  wrappers: []
  outputs: []
  action_mask: auto
  channels: auto
  finite_horizon: false
  id: Pendulum-v1
  kwargs: {}
  time_limit: null
  reward_scale: 1.0
head:
  _target_: distq.heads.quantile.Quantile
  name: qr
  num_atoms: 5
  kappa: 0.0
policy:
  _target_: distq.policies.greedy.Greedy
  name: greedy
target:
  _target_: distq.targets.bellman.Bellman
  name: bellman
replay:
  _target_: distq.replay.uniform.Replay
  name: uniform
  capacity: 200
  sequence_length: 0
optimizer:
  _target_: torch.optim.Adam
  name: adam
exploration:
  _target_: distq.exploration.epsilon_greedy.EpsilonGreedy
  name: epsilon_greedy
agent:
  gamma: 0.99
  n_step: 5
  cut_traces: true
  double: false
  scale_returns: true
  lr: 0.001
  lr_scale:
    start: 1.0
    end: 0.1
    steps: 100000
  adam_eps: 1.0e-08
  weight_decay: 0.0
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 250
  target_tau: 0.01
  act_averaged: false
  epsilon:
    start: 1.0
    end: 0.0
    steps: 100
  explore_for: 1
network:
  hidden:
  - 8
  encoder: auto
  encoder_kwargs: {}
  norm: layer
  activation: relu
  dueling: false
  noisy: false
  noisy_sigma: 0.5
  zero_output: false
  rescale: false
  normalize: true
actor:
  hidden:
  - 8
  target_entropy: -1.0
  critics: 1
  entropy_bonus: false
  drop: 0.0
eval:
  every: 100
  episodes: 2
  epsilon: 0.0
  max_steps: 20
  env: {}
log:
  every: 100
  info: []
checkpoint:
  every: 100
hardware:
  name: auto
  accelerator: auto
  threads: 1
  precision: float32
  capture: auto
  jobs: null
  pack: null
  retries: 2
  stall_seconds: 600.0
  slurm: null
logger:
  _target_: null
  name: none
  project: distq
  entity: null
callbacks: {}
trainer:
  profiler: null
  detect_anomaly: false
  log_every_n_steps: 50
  max_time: null
