"""How the row moves through the picture: the one estimate behind tracking, heading, pace and coverage."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
