"""Identity by appearance over a whole recording, after idtracker.ai (Romero-Ferrero et al., 2019).

Start at stages.py. docs/identity.md has the model.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
