# @package _global_
# Needs the `optuna` extra. Trials of one batch differ only in keys that pack.
defaults:
  - override /hydra/sweeper: optuna
name: optuna
hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 24
    n_jobs: 8
    max_failure_rate: 1.0
    sampler: {seed: 0, n_startup_trials: 8}  # the same trials every time, so a second launch continues
    params:
      agent.lr: tag(log, interval(1e-4, 1e-2))
      support.v_max: interval(10, 200)
