# @package _global_
# A local Minari dataset. Every period then counts updates.
defaults: [/offline@_global_, _self_]
data:
  _target_: distq.data.minari.Minari
  name: minari
  id: ???
