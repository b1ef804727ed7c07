"""Whether a run can be trusted: signs of error, and the verdict that weighs them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
