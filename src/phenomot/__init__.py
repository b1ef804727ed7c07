"""Follow each leaf, fruit or animal through photos or video, and measure it.

    detections = phenomot.read("det.txt")
    tracks = phenomot.track(detections)
    phenomot.evaluate(phenomot.read("gt.txt"), tracks)

Each name is imported on first use, so `import phenomot` itself costs nothing.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
