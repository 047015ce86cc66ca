"""A study from Python: how does the number of quantiles bound the error of Z? Arguments are further overrides.

python examples/study.py
"""

import sys

import torch

import distq

# On env=coin, the return is uniform on [0, 2].
TRUE_ATOMS, TRUE_PROBS = torch.linspace(0, 2, 1001), torch.full((1001,), 1 / 1001)

errors = {}
for count in (2, 8, 32):
    # The name lets a second launch continue, or find the run done.
    agent = distq.train("env=coin", "head=qr", f"head.num_atoms={count}", f"name=coin-{count}", *sys.argv[1:])
    errors[count] = distq.wasserstein(*agent.distribution(0), TRUE_ATOMS, TRUE_PROBS).item()

for count, error in errors.items():
    print(f"{count} quantiles: W1 is {error:.3f}, and cannot be below {1 / (2 * count):.3f}")
