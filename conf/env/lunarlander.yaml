# @package _global_
defaults: [gym, _self_]
env: {name: lunarlander, id: LunarLander-v3}
steps: 200_000
tuned: {v_min: -200, v_max: 200}
eval: {every: 25_000}
log: {every: 2500}
checkpoint: {every: 50_000}
