from .export import export_surveys as export_surveys
from .formats import BANDS as BANDS
from .formats import FORMATS as FORMATS
from .formats import LOGGED_LAYERS as LOGGED_LAYERS
from .formats import MAPPED_LAYERS as MAPPED_LAYERS
from .formats import choose_format as choose_format
from .sources import Sources as Sources
from .sources import with_sources as with_sources
