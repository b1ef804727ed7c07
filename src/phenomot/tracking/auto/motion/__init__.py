"""Camera motion compensation from the boxes, and the motion of neighbours."""
