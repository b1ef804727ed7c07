"""Making labels with less work: from tracks, from boxes, and by choosing the frames well."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
