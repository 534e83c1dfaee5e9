"""What is known: the tables of a map, and the one way to change them."""
