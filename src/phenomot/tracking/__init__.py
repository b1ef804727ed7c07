"""Trackers: `auto`, which sees a whole sequence, re-ID after it, and the live loop's presets."""
