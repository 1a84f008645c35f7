"""The teacher: a pretrained backbone with a small head, which labels frames at the desk."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
