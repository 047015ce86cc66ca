_target_: distq.policies.uniform.Uniform
name: uniform
