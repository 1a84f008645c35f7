from .companion import Companion as Companion
from .tlog import read_tlog as read_tlog
