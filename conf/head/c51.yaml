_target_: distq.heads.categorical.Categorical
name: c51
