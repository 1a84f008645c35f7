from .desk import Desk as Desk
from .web.server import listen as listen
from .web.server import make_server as make_server
