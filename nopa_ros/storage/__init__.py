"""Graphs and maps in files: graph.json, saved maps, and their older versions."""
