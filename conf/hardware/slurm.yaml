name: slurm
accelerator: cpu  # gpu asks Slurm for one
threads: 1
jobs: 100  # in the queue at once
slurm:  # flags of sbatch; add others with +
  partition: null
  account: null
  time: 240  # minutes, after which a job saves and is requeued
  signal_delay_s: 90
  mem: null  # by default, from distq's estimate
