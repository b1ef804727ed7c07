"""Motion that the pixels or a robot reveal: of the camera, or of a turned pot."""
