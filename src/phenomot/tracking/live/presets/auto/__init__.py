"""Live `auto`, the causal form of the default tracker. method.py puts its parts together."""
