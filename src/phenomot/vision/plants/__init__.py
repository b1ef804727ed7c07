"""Finds whole plants without labels, by learning each scene. Start reading at `detector.py`."""
