"""What loads a network, prepares its input, runs it and caches it."""
