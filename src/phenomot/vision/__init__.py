"""From pixels to detections, and to the cues that help to link them."""
