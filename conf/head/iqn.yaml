_target_: distq.heads.implicit.Implicit
name: iqn
num_atoms: ${tuned:iqn.num_atoms,8}  # levels for each sample; each costs a pass through the last layers
cosines: 64  # Dabney et al. 2018
