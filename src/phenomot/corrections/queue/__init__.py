"""The review queue: which links are most likely wrong, and the questions that settle them."""
