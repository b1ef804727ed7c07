"""Training networks with torch: a detector from labelled frames, an embedder from tracks."""
