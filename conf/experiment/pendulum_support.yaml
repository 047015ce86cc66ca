# @package _global_
# Is support=auto as good as the best bounds? Discounted returns lie between about −400 and 0 once the task is learned.
defaults:
  - override /env: pendulum
name: pendulum_support
steps: 10_000
eval: {every: 0, episodes: 50}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      support: "{v_min:null,v_max:null},{v_min:-100,v_max:0},{v_min:-400,v_max:0},{v_min:-1600,v_max:1600}"
      head.num_atoms: 11,51
      seed: range(3)
