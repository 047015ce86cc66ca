_target_: distq.projections.linear.Linear
name: linear
