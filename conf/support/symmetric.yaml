v_min: ${negative:${.v_max}}
v_max: ${widest:${tuned:v_min},${tuned:v_max}}
spacing: auto
