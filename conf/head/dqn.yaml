_target_: distq.heads.scalar.Scalar
name: dqn
