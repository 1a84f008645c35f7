from .access import existing_links as existing_links
from .access import make_token as make_token
from .access import reachable_hosts as reachable_hosts
from .doctor import run_preflight as run_preflight
from .service import CONFIG as CONFIG
from .service import install as install
from .supervisor import supervising as supervising
