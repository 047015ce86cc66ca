# The environment's bounds, with atoms evenly spaced in sign(z) log(1 + |z|).
v_min: ${tuned:v_min}
v_max: ${tuned:v_max}
spacing: symlog
