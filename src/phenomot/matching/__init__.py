"""Compiled parts that trackers and scores share: overlaps, neighbours, motion, assignment."""
