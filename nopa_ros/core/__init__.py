"""The types through which stages meet. Imports nothing else of ours."""
