"""Reading a DATA folder: photos with boxes, masks or clicked points."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
