_target_: distq.policies.cvar.CVaR
name: cvar
alpha: 0.25
