# @package _global_
# Logged episodes in CSV or Parquet. Every period then counts updates.
defaults: [/offline@_global_, _self_]
data:
  _target_: distq.data.table.Table
  name: table
  path: ???
  observation: null  # its columns. By default, all that have no other meaning
  actions: null  # with env=none: their number, or their bounds. Whole numbers from 0 need neither
  decimal: auto  # or point or comma, where 1,234 could be either
