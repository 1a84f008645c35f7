"""Listening for the page."""

import secrets
import socket
from dataclasses import dataclass

import uvicorn

from ground_station.labelling.desk import Desk
from ground_station.labelling.web.app import make_app
from ground_station.web import addresses, bind, is_loopback, server_for

USUAL_PORT = 8204
SPARE_PORTS = 20


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    token: str | None  # None on loopback

    def links(self) -> list[str]:
        """The one for this computer's browser first."""
        query = f"?token={self.token}" if self.token else ""
        return [f"http://{address}/{query}" for address in addresses(self.socket)]


def listen(host: str, port: int | None) -> Listener:
    """Without `port`, the usual one or the next that is free."""
    bound = bind(host, range(USUAL_PORT, USUAL_PORT + SPARE_PORTS) if port is None else [port])
    return Listener(bound, None if is_loopback(bound) else secrets.token_urlsafe(16))


def make_server(desk: Desk, listener: Listener) -> uvicorn.Server:
    """Run it with `server.run([listener.socket])`."""
    return server_for(make_app(desk, listener.token))
