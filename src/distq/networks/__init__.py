"""Networks for a pack of runs. Every weight and activation has a leading member axis."""
