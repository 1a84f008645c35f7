"""Serves the page with Waitress, within limits that leave the process to the capture loop."""

import logging
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import parse_qsl

from waitress import create_server, wasyncore

from edge.appliance.access import links, make_token, read_token
from edge.appliance.page.app import make_app
from edge.appliance.status import RigStatus
from edge.capture import PageSettings

log = logging.getLogger(__name__)

WsgiApp = Callable[[dict[str, Any], Callable[..., Any]], Iterable[bytes]]

MAX_REQUESTS_HZ = 40
MAX_CONNECTIONS = 32
MAX_BODY_BYTES = 65_536  # a piece of an upload. Waitress reads a body before the token can be checked
_LIMITS = {
    "connection_limit": MAX_CONNECTIONS + 2,  # it counts two sockets of its own
    "backlog": MAX_CONNECTIONS,
    "threads": MAX_CONNECTIONS,  # so that Stop never waits behind other phones' pictures
    "max_request_body_size": MAX_BODY_BYTES + 1,
    "max_request_header_size": 65_536,
    "recv_bytes": MAX_BODY_BYTES,
    "channel_timeout": 5,
    "cleanup_interval": 1,
}
_POLL_GAP_S = 0.005  # bounds the work on connections that never get as far as a request
_IP_FREEBIND = 15
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(settings: PageSettings, out: str, status: RigStatus) -> Iterator[None]:
    """A page that cannot start gives a warning, and the survey goes on."""
    with ExitStack() as stack:
        try:
            token = read_token(out) or make_token(out)
            port = _start(stack, settings, guarded(make_app(token, status), token))
        except (OSError, TypeError) as error:  # the latter for a host name that cannot be encoded
            log.warning(
                "The status page is off (%s). Check its host and port, and the folder %s.", error, out
            )
        else:
            if sys.stderr.isatty():
                log.info("The status page is at %s", " and ".join(links(settings.host, port, token)))
            else:  # a journal is no place for the token
                log.info("The status page is on port %d. For its link, run: rowscout service link", port)
        yield


def guarded(app: WsgiApp, token: str) -> WsgiApp:
    """WSGI middleware that paces requests, and passes on only those whose address carries the token."""
    turn = threading.Lock()

    def answer(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(status, [*headers, *_HEADERS.items()], *error)

        with turn:
            time.sleep(1 / MAX_REQUESTS_HZ)
        given = dict(parse_qsl(environ["QUERY_STRING"])).get("token", "")
        if secrets.compare_digest(given.encode(), token.encode()):
            return app(environ, start)
        start("403 Forbidden", [("Content-Type", "text/plain")])
        return [b"Open the whole link from: sudo rowscout service link"]

    return answer


def _start(stack: ExitStack, settings: PageSettings, app: WsgiApp) -> int:
    """Serve on a thread until `stack` closes. Returns the port."""
    listener = stack.enter_context(socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if sys.platform == "linux":  # at boot, the hotspot's address does not exist yet
        listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
    listener.bind((settings.host, settings.port))
    channels: dict[int, Any] = {}
    server = create_server(app, channels, sockets=[listener], log_socket_errors=False, **_LIMITS)
    ended = threading.Event()

    def poll() -> None:
        while not ended.is_set():
            wasyncore.loop(0.2, map=channels, count=1)
            time.sleep(_POLL_GAP_S)
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)

    thread = threading.Thread(target=poll, name="page", daemon=True)
    thread.start()
    stack.callback(thread.join)
    stack.callback(ended.set)
    return listener.getsockname()[1]
