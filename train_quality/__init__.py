"""Fits the model behind the verdict on a run."""
