"""Result folders and labels under review: their files, kept in step with the edit log."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
