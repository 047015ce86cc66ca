"""What the fork server imports, so that no worker has to."""

from importlib import import_module

from distq.launch.config.process import lasting_imports

with lasting_imports():
    for module in (
        "distq.training.fit",
        "distq.launch.sweeps.worker",
        "distq.analysis.evaluation.plots",
        "scipy.special",
        "wandb",
    ):
        import_module(module)
