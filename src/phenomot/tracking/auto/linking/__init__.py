"""Data association: gate candidate links, score them, and accept the surest first."""
