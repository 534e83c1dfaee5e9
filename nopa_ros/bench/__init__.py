"""What `nopa bench` measures."""
