"""Training a pack of runs with Lightning. A lone run is a pack of one."""
