"""Tracks drawn over their frames: for overlays, the report, and the picture to check a run by."""
