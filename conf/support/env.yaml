# The environment's own bounds. Where it has none, they follow the returns as under auto.
v_min: ${tuned:v_min}
v_max: ${tuned:v_max}
spacing: auto
