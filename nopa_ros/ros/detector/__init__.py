"""The detector node, which runs the networks."""
