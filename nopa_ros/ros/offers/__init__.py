"""A graph's topics and services, which the fusion node and the show node offer."""
