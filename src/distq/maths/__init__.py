"""Pure tensor functions. Each takes any leading axes; atoms lie along the last."""
