# A null bound follows the returns that the agent sees.
v_min: null
v_max: null
spacing: linear
