"""Names and sentences as embeddings."""
