# @package _global_
# Figures of the theory's main results. It trains nothing, so distq-train hands it to distq-exact.
name: theory
exact: {theory: true}
hydra:
  sweep: {subdir: .}
