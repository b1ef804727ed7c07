"""One frame-by-frame loop, with the published trackers and the causal `auto` as its presets."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
