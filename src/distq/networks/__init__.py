"""One agent's network, in ordinary PyTorch."""
