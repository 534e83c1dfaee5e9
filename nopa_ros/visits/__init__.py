"""Coming back to a place: resuming a map, aligning two maps, and what has changed."""
