_target_: distq.projections.hl_gauss.HLGauss
name: hl_gauss
sigma: 0.75  # of the spacing (Farebrother et al. 2024)
