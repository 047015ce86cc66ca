# Needs the `tensorboard` extra. The events go into the run's folder.
_target_: pytorch_lightning.loggers.TensorBoardLogger
name: tensorboard
default_hp_metric: false
