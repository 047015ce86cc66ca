# Conservative Q-learning, for a log with discrete actions. Its Z is biased.
_target_: distq.algorithms.cql.CQL
name: cql
alpha: 1.0
