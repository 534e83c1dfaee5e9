"""Where the objects of a graph are, worked out from their boxes when a question asks."""
