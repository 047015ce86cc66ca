# @package _global_
env:
  _target_: distq.envs.atari.Atari
  name: atari
  game: ???
  protocol: sticky
tuned: {v_min: -10, v_max: 10}  # Bellemare, Dabney and Munos 2017
agent: {scale_returns: false}  # clipped rewards have no units
replay: {capacity: 1_000_000}
eval: {every: 250_000, episodes: 5, epsilon: 0.001, max_steps: 27_000}
log: {every: 5000}
checkpoint: {every: 25_000}
