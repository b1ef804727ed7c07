"""Trains the MLPs that `auto` ships with, on simulated scenes. Run `python -m train_auto`."""
