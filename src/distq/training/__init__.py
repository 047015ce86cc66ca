"""Training with Lightning. `module.py` has an update, and `datamodule.py` the loop that collects its data."""
