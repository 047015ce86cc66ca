_target_: distq.heads.implicit.Implicit
name: iqn
cosines: 64  # Dabney et al. 2018
gate_width: 64  # of a layer before the gate, where the network has none there
