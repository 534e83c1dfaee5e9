"""The models and files that give 2D scene graphs."""
