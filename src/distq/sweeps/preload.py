"""What the fork server imports, so that no worker has to."""

from importlib import import_module

from distq.config.process import lasting_imports

with lasting_imports():
    for module in ("distq.training.fit", "distq.sweeps.worker", "distq.evaluation.pictures", "scipy.special", "wandb"):
        import_module(module)
