_target_: distq.policies.greedy.Greedy
name: greedy
