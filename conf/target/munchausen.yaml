# The values of Vieillard et al. 2020.
_target_: distq.targets.munchausen.Munchausen
name: munchausen
alpha: 0.9
tau: 0.03
floor: -1.0
