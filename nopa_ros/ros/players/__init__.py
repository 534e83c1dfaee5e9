"""The nodes that play a recording."""
