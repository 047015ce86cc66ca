"""Environments, all through Gymnasium.

An `Environment` is the config, which makes copies. An `Instance` is one copy in play. It lives in a `Worker`, a process
of its own, unless it is known to be self-contained. A `Vector` sends actions to the copies and receives their steps.
Only `vector` and `observations` may import PyTorch, since a worker loads the rest.
"""
