"""Running algorithms faster than as plain PyTorch. Nothing that they are made of imports this package."""
