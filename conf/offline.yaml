# What the options of `data` share.
data:
  support: 0.04  # control takes only actions whose logged probability is at least this share of the likeliest one's
  caution: 0.1  # how much more a rarer action must promise
steps: 20_000
agent:
  batch_size: 128
  lr_scale: {end: 0.02, steps: 20_000}
  target_every: 20  # each copy carries the rewards one step further back
recipe:  # A rare action then starts at its state's Z. With a Z of its own it is overrated, and the values can diverge.
  vector: {network: {dueling: true}}
  grid: {network: {dueling: true}}
network: {norm: dense}  # also for numbered states, whose quantiles would otherwise be slow to leave 0
eval: {every: 5000}
log: {every: 500}
checkpoint: {every: 5000}
