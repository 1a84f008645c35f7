from .access import existing_links as existing_links
from .access import make_token as make_token
from .access import reachable_hosts as reachable_hosts
from .server import serving as serving
