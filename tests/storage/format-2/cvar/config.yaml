name: cvar
seed: 0
steps: 300
init: null
recipe:
  name: modern
  kind: vector
env:
  _target_: distq.envs.finite.Finite
  name: risky
  num_envs: 2
  wrappers: []
  action_mask: false
  channels: auto
  finite_horizon: false
  states:
  - - - probability: 1.0
        reward: 0.0
        to: 1
    - - probability: 1.0
        reward: 0.0
        to: 2
  - - - probability: 0.5
        reward: 3.0
        to: null
      - probability: 0.5
        reward: 5.0
        to: null
    - - probability: 0.5
        reward: 3.0
        to: null
      - probability: 0.5
        reward: 5.0
        to: null
  - - - probability: 0.2
        reward: -5.0
        to: null
      - probability: 0.8
        reward: 0.0
        to: 3
    - - probability: 0.2
        reward: -5.0
        to: null
      - probability: 0.8
        reward: 0.0
        to: 3
  - - - probability: 0.5
        reward: 8.0
        to: null
      - probability: 0.5
        reward: 12.0
        to: null
    - - probability: 0.5
        reward: 8.0
        to: null
      - probability: 0.5
        reward: 12.0
        to: null
  time_limit: 100
head:
  _target_: distq.heads.quantile.Quantile
  name: qr
  num_atoms: 5
  kappa: 0.0
policy:
  _target_: distq.policies.cvar.CVaR
  name: cvar
  alpha: 0.5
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
  gamma: 0.9
  n_step: 1
  cut_traces: true
  double: true
  lr: 0.003
  lr_scale:
    start: 1.0
    end: 0.01
    steps: 30000
  adam_eps: 1.0e-08
  weight_decay: 0.1
  max_grad_norm: null
  batch_size: 8
  learning_starts: 40
  train_every: 4
  target_every: 200
  target_tau: null
  act_averaged: false
  epsilon:
    start: 1.0
    end: 0.5
    steps: 100
  explore_for: 1
network:
  hidden:
  - 8
  encoder: auto
  encoder_kwargs: {}
  norm: none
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
  every: 100
  episodes: 2
  epsilon: 0.0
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
