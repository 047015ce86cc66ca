_target_: distq.projections.stochastic.Stochastic
name: stochastic
