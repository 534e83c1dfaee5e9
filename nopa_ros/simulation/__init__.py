"""A small labelled room, ray-cast, with a simulated detector. For the demo, the benchmark and the tests."""
