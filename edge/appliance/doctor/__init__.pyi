from .finding import Finding as Finding
from .preflight import run_preflight as run_preflight
