from .gpsd import GPSD_WATCH as GPSD_WATCH
from .gpsd import GpsdDecoder as GpsdDecoder
from .stream import GnssDecoder as GnssDecoder
