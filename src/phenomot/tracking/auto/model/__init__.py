"""What calibration fits to a scene: the link model, births, deaths, misses and appearance."""
