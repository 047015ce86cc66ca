_target_: distq.replay.uniform.Replay
name: uniform
