"""Detectors that need no labels, and the interface that every detector has."""
