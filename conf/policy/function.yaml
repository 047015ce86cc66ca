_target_: distq.policies.function.Function
name: function
function: ???  # as in my_module.rule
