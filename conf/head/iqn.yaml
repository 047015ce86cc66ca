_target_: distq.heads.implicit.Implicit
name: iqn
num_atoms: ${tuned:iqn.num_atoms,32}  # levels for each sample; each costs a pass through the last layers
cosines: 64  # Dabney et al. 2018
gate_width: 64  # of a layer before the gate, where the network has none there
