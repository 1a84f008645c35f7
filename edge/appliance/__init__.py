"""What makes the vehicle's computer an appliance: its service, preflight, status page, LED and button."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
