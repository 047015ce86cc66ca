_target_: hydra_plugins.distq_launcher.DistqSweeper
max_batch_size: null
params: null
