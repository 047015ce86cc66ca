"""A run's folder. Every file is replaced whole or not at all."""
