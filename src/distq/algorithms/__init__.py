"""How one agent acts and learns, in ordinary PyTorch."""
