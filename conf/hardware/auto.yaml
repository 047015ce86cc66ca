name: auto
accelerator: auto
