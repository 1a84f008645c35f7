from .headers import with_safe_headers as with_safe_headers
from .listening import LOOPBACK_NAMES as LOOPBACK_NAMES
from .listening import addresses as addresses
from .listening import bind as bind
from .listening import is_loopback as is_loopback
from .listening import server_for as server_for
