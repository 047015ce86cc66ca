name: gpu
accelerator: gpu
