_target_: distq.projections.nearest.Nearest
name: nearest
