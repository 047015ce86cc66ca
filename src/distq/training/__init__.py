"""Training with Lightning: one run, or a pack of them in step. `module.py` has the loop."""
