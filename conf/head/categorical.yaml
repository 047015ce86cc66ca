defaults: [c51]
