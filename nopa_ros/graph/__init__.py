"""The map as a scene graph: snapshots and relations. This package reads the tables and never changes them."""
