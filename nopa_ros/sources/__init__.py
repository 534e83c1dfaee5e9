"""Bags, data sets and the simulated room, read as frames."""
