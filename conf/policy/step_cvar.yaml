_target_: distq.policies.step_cvar.StepCVaR
name: step_cvar
alpha: 0.25
