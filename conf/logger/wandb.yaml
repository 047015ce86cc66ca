name: wandb
project: ${oc.env:WANDB_PROJECT,distq}
entity: null
