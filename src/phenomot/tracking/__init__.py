"""Trackers: `auto`, which sees a whole sequence, and the live loop with its presets."""
