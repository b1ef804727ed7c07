"""A detector that is trained on the footage itself, from motion or a few clicks (self-training)."""
