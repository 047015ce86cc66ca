# With neither bound, the atoms follow the returns that the agent sees.
v_min: null
v_max: null
spacing: auto
