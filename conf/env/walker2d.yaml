# @package _global_
defaults: [hopper, _self_]
env: {name: walker2d, id: Walker2d-v5}
