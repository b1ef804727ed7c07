"""A reviewer's corrections: their log, what they do to a table, and what to ask next."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
