from .server import listen as listen
from .server import make_server as make_server
from .session import LabellingSession as LabellingSession
