"""The one finder of sequences: which files belong together, in what order, and with what photos."""
