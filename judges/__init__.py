"""Trains the networks that `auto` ships with, on simulated scenes. Run `python -m judges`."""
