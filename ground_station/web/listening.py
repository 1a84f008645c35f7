"""A socket, the addresses that reach it, and a server on it."""

import errno
import socket
from collections.abc import Iterable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from edge.appliance import reachable_hosts
from firmware_bridge.errors import RowscoutError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


def bind(host: str, ports: Iterable[int]) -> socket.socket:
    """On the first of the ports that is free."""
    family, left = socket.AF_INET6 if ":" in host else socket.AF_INET, list(ports)
    while True:
        try:
            bound = socket.create_server((host, left.pop(0)), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not left:
                raise RowscoutError(
                    f"Cannot listen on {host}: {error.strerror}. Change --host or --port."
                ) from error
        else:
            bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
            return bound


def is_loopback(bound: socket.socket) -> bool:
    return bound.getsockname()[0] in LOOPBACK_NAMES


def addresses(bound: socket.socket) -> list[str]:
    """Each as host:port, with the one for this computer first."""
    host, port = bound.getsockname()[:2]
    return [f"{each}:{port}" for each in reachable_hosts(host)]


def server_for(app: ASGIApp, cert: Path | None = None, key: Path | None = None) -> uvicorn.Server:
    """Run it with `server.run([socket])`."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=3,
            ssl_certfile=cert,
            ssl_keyfile=key,
        )
    )
