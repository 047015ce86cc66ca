_target_: distq.projections.two_hot.TwoHot
name: two_hot
