"""Scene graphs to and from files, pictures and text."""
