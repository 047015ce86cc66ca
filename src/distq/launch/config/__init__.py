"""From Hydra's config to checked settings."""
