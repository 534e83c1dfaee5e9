"""The fusion node, which keeps the map."""
