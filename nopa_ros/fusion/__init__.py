"""2D scene graphs and depth to a 3D scene graph (section 5 of the paper)."""
