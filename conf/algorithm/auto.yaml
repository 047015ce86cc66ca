# Q-learning for discrete actions, and the actor-critic for continuous ones.
_target_: null  # or your own subclass of one of them. Further keys are its keyword arguments
name: auto
