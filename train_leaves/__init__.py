"""Trains the leaf segmenter that ships with phenomot: `python -m train_leaves --help`."""
