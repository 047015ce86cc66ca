# @package _global_
# No environment. The spaces are those of the data, and held-out episodes say how far to trust the estimate.
env:
  _target_: distq.data.base.NoEnvironment
  name: none
  data: ${oc.select:data,null}
