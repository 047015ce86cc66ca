# @package _global_
# Score and error against the number of atoms.
name: atoms
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      head: c51,qr
      head.num_atoms: 2,5,11,21,51,101
      seed: range(5)
