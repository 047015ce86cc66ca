name: atari
seed: 0
steps: 60
init: null
recipe:
  name: modern
  kind: image
env:
  _target_: distq.envs.atari.Atari
  name: atari
  num_envs: 2
  wrappers: []
  action_mask: false
  channels: auto
  finite_horizon: false
  game: breakout
  protocol: sticky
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
  capacity: 60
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
    end: 0.1
    steps: 1000000
  adam_eps: 0.00015
  weight_decay: 0.0
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 250
  target_tau: 0.005
  act_averaged: true
  epsilon:
    start: 1.0
    end: 0.01
    steps: 100
  explore_for: 1
network:
  hidden:
  - 2
  encoder: pooled
  encoder_kwargs: {}
  norm: dense
  activation: relu
  dueling: false
  noisy: false
  noisy_sigma: 0.5
  zero_output: false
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
  every: 30
  episodes: 2
  epsilon: 0.001
  max_steps: 20
log:
  every: 30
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
