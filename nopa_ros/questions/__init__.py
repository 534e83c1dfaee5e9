"""Questions about a graph: conditions, descriptions, text for language models, and goals."""
