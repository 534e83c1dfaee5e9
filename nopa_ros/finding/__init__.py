"""Fetching a thing: where to look for it, and its pixels and points once it is in view."""
