"""An object's way to its name: which views to look at, what they showed, and the verdict."""
