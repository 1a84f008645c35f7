"""Measuring one bunch: its berries, the features of its shape, and its OIV 204 rating."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
