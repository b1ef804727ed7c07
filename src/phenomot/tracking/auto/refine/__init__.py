"""Post-processing of linked tracks: relink, reject, merge, fix identity switches, interpolate."""
