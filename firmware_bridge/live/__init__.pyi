from .link import LivePositions as LivePositions
from .transports import find_transport as find_transport
