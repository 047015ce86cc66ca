# @package _global_
# Any Gymnasium environment. It has no bounds, so the support follows the returns.
env:
  _target_: distq.envs.registered.Registered
  name: gym
  id: ???
  kwargs: {}  # for gymnasium.make, as in +env.kwargs.is_slippery=false
  time_limit: null  # the environment's own
  reward_scale: 1.0
  action_mask: auto
