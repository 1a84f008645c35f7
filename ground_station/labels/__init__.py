"""Reading what models learn from: photos and frames, and their boxes, masks, clicks and ratings."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
