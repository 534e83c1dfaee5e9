"""Colour images to 2D scene graphs."""
