name: grid
seed: 0
steps: 300
init: null
recipe:
  name: modern
  kind: grid
env:
  _target_: distq.envs.minatar.MinAtar
  name: minatar
  num_envs: 8
  wrappers: []
  action_mask: false
  channels: auto
  finite_horizon: false
  game: breakout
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
optimizer:
  _target_: torch.optim.Adam
  name: adam
exploration:
  _target_: distq.exploration.epsilon_greedy.EpsilonGreedy
  name: epsilon_greedy
agent:
  gamma: 0.99
  n_step: 3
  cut_traces: true
  double: false
  lr: 0.001
  lr_scale:
    start: 1.0
    end: 0.3
    steps: 1000000
  adam_eps: 0.001
  weight_decay: 0.1
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 250
  target_tau: 0.02
  act_averaged: true
  epsilon:
    start: 1.0
    end: 0.1
    steps: 100
  explore_for: 1
network:
  hidden:
  - 4
  encoder: pooled
  encoder_kwargs: {}
  norm: dense
  activation: relu
  dueling: false
  noisy: false
  noisy_sigma: 0.5
  zero_output: true
  rescale: false
  normalize: true
actor:
  hidden:
  - 128
  - 128
  target_entropy: -1.0
  critics: 1
  entropy_bonus: false
  drop: 0.0
eval:
  every: 100
  episodes: 2
  epsilon: 0.001
  max_steps: 20
log:
  every: 100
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
