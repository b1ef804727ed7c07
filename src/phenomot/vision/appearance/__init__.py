"""Appearance embeddings for re-identification (re-ID)."""
