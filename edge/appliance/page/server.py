"""A web server that shares a process with the loop, and so limits how much work it takes on."""

import logging
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from edge.appliance.attendant import Attendant
from edge.appliance.page.access import links, make_token, read_token
from edge.appliance.page.requests import Answer, Page
from edge.capture import Control, PageSettings

log = logging.getLogger(__name__)

MAX_REQUESTS_HZ = 40
MAX_CONNECTIONS = 32
MAX_BODY_BYTES = 4096
_IP_FREEBIND = 15
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@contextmanager
def serving(settings: PageSettings, out: str, attendant: Attendant, control: Control) -> Iterator[str | None]:
    """Gives a link. A page that cannot start costs a warning, never the survey."""
    try:
        token = read_token(out) or make_token(out)
        server = _Server(settings, Page(token, attendant, control))
    except (OSError, TypeError) as error:  # the latter for a host name that cannot be encoded
        log.warning("The status page is off (%s). Check its host and port, and the folder %s.", error, out)
        server = None
    if server is None:
        yield None
        return
    port = server.server_address[1]
    addresses = links(settings.host, port, token)
    if sys.stderr.isatty():
        log.info("The status page is at %s", " and ".join(addresses))
    else:  # a journal is no place for the token
        log.info("The status page is on port %d. For its link, run: rowscout service link", port)
    threading.Thread(target=server.serve_forever, args=[0.2], name="page", daemon=True).start()
    try:
        yield addresses[0]
    finally:
        server.shutdown()
        server.server_close()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, settings: PageSettings, page: Page) -> None:
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        self.page = page
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__((settings.host, settings.port), _Handler)

    def server_bind(self) -> None:
        if sys.platform == "linux":  # at boot, the hotspot's address does not exist yet
            self.socket.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        super().server_bind()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request(self, request: Any, client_address: Any) -> None:
        super().process_request(request, client_address)
        time.sleep(1 / MAX_REQUESTS_HZ)  # a connection carries one request

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # phones go out of range
                super().finish_request(request, client_address)
        finally:
            self._places.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5
    wbufsize = -1

    def do_GET(self) -> None:
        self._send(self.server.page.answer("GET", self.path, b""))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if length.isdecimal() and len(length) < 9 and int(length) <= MAX_BODY_BYTES:
            self._send(self.server.page.answer("POST", self.path, self.rfile.read(int(length))))
        else:
            limit = f"A request must state its length, of at most {MAX_BODY_BYTES:,} bytes."
            self._send(Answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, limit.encode()))

    def log_message(self, format: str, *args: Any) -> None:
        """Addresses hold the token."""

    def _send(self, answer: Answer) -> None:
        self.send_response(answer.status)
        content = {"Content-Type": answer.media_type, "Content-Length": str(len(answer.body))}
        for name, value in {**_HEADERS, **content, **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)
