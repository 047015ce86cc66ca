_target_: distq.targets.bellman.Bellman
name: bellman
