_target_: distq.policies.table.Table
name: table
path: ???  # a CSV file of action probabilities, with a row for each state
