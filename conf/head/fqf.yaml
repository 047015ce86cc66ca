_target_: distq.heads.fqf.FullyParameterized
name: fqf
cosines: 64  # as IQN has
gate_width: 64
fraction_lr: 1e-4  # of the layer that proposes the levels
entropy_bonus: 1e-3  # keeps the fractions from collapsing (Yang et al. 2019)
