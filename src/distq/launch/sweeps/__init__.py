"""Running Hydra's multiruns unattended."""
