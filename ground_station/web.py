"""What the labelling page and the receiver share: a socket, a server on it, and safe response headers."""

import errno
import socket
from collections.abc import Iterable, Sequence
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp, Message, Send

from edge.appliance import reachable_hosts
from firmware_bridge.errors import RowscoutError

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

POLICY = (
    "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # the same address serves other content tomorrow
]


def bind(host: str, ports: Iterable[int]) -> socket.socket:
    """A listening socket on the first of the ports that is free."""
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
    """The socket's addresses as host:port, with the one for this computer first."""
    host, port = bound.getsockname()[:2]
    return [f"{each}:{port}" for each in reachable_hosts(host)]


def server_for(app: ASGIApp, cert: Path | None = None, key: Path | None = None) -> uvicorn.Server:
    """A quiet uvicorn server. Run it with `server.run([socket])`."""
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


def with_safe_headers(send: Send, extra: Sequence[tuple[bytes, bytes]] = ()) -> Send:
    """Wrap ASGI's `send` to add `extra`, and those of HEADERS that the response does not set itself."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            own = dict(message["headers"])
            message["headers"] = [*message["headers"], *(h for h in HEADERS if h[0] not in own), *extra]
        await send(message)

    return sending
