"""Ways to turn frames into a map. Each is assembled from parts, behind the protocol in `method.py`."""
