from .doctor import run_preflight as run_preflight
from .page import existing_links as existing_links
from .page import make_token as make_token
from .page import reachable_hosts as reachable_hosts
from .service import CONFIG as CONFIG
from .service import install as install
from .supervisor import supervising as supervising
