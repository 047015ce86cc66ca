name: cpu
accelerator: cpu
