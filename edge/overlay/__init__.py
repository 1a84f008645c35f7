"""A survey as a video: each frame with its bunches, the running count and any doubt."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
