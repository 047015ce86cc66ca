# @package _global_
defaults: [hopper, _self_]
env: {name: halfcheetah, id: HalfCheetah-v5}
