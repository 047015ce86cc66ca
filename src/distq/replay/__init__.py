"""One agent's replay: the buffer, and ways to draw from it."""
