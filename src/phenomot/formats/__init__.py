"""Reading and writing tables of detections."""
