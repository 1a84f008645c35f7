from .attendant import attending as attending
from .doctor.preflight import preflight as preflight
from .page.access import existing_links as existing_links
from .page.hosts import reachable_hosts as reachable_hosts
from .service.install import install as install
from .service.system import CONFIG as CONFIG
