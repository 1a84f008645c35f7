"""The receiver's socket and web application, and how each fault is answered."""

import logging
import socket
import sqlite3
import ssl
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from edge.sync import SendAgain, TooLarge
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.mapping import Mapper
from ground_station.receiver.store.database import Store, first_line
from ground_station.receiver.store.surveys import NotTheOwner
from ground_station.receiver.web import blocks, counts, devices, gate, logins, pages, surveys
from ground_station.web import bind, is_loopback, with_safe_headers

log = logging.getLogger(__name__)

MAPPED_AT_ONCE = 2  # others wait their turn, since a large report takes up to a gigabyte
_STATUSES: dict[type, int] = {NotTheOwner: 403, SendAgain: 409, TooLarge: 413}


class _DescribedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["schemas"] |= devices.SCHEMAS
        return description


def make_app(store: Store) -> ASGIApp:
    app = _DescribedApp(
        title="Rowscout receiver",
        version=version("rowscout"),
        docs_url=None,  # these two pages load their scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False},
    )
    app.state.store, app.state.mapper = store, Mapper(store)
    app.state.mapping_turns = anyio.CapacityLimiter(MAPPED_AT_ONCE)
    for part in (devices, logins, surveys, blocks, counts):
        app.include_router(part.router)

    @app.get("/style.css", include_in_schema=False)
    def style() -> Response:
        return FileResponse(pages.PAGE / "style.css", media_type="text/css")

    @app.get("/favicon.ico", include_in_schema=False)
    def no_icon() -> Response:
        return Response(status_code=204)

    @app.exception_handler(gate.NotLoggedIn)
    def stranger(request: Request, error: gate.NotLoggedIn) -> Response:
        # A browser is never asked for Basic: it would keep the password, and could not log out.
        if "text/html" in request.headers.get("accept", ""):
            wanted = _own_page(str(request.url)) if request.method == "GET" else ""
            return RedirectResponse(pages.address("login", then=wanted.removeprefix("./")), 303)
        response = _refusal(request, 401, "Log in with your name and password.")
        response.headers["WWW-Authenticate"] = 'Basic realm="Rowscout", charset="UTF-8"'
        return response

    @app.exception_handler(RowscoutError)
    def refused(request: Request, error: RowscoutError) -> Response:
        return _refusal(request, _STATUSES.get(type(error), 400), str(error))

    @app.exception_handler(HTTPException)
    def barred(request: Request, error: HTTPException) -> Response:
        response = _refusal(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _refusal(request, 400, f"{first['loc'][-1]}: {first['msg']}.")

    @app.exception_handler(ClientDisconnect)
    def cut_off(request: Request, error: ClientDisconnect) -> Response:
        return _refusal(request, 408, "The upload was cut off.")

    @app.exception_handler(sa.exc.TimeoutError)
    @app.exception_handler(TimeoutError)
    def busy(request: Request, error: Exception) -> Response:
        return _refusal(request, 503, "The store is busy. Try again shortly.")

    @app.exception_handler(sa.exc.DBAPIError)
    @app.exception_handler(sqlite3.OperationalError)
    @app.exception_handler(OSError)
    def failed(request: Request, error: Exception) -> Response:
        cause = first_line(error) if isinstance(error, sa.exc.DBAPIError) else str(error)
        log.error("The store or its disk failed: %s.", cause)
        if "disk is full" in cause or "No space left" in cause:
            return _refusal(request, 507, "The receiver's disk is full. Free some space there.")
        return _refusal(request, 503, "The store failed. The receiver's log says why.")

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await app(scope, receive, with_safe_headers(send))

    return guarded


def _refusal(request: Request, status: int, message: str) -> Response:
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": message[:500]}, status)
    back = _own_page(request.headers.get("referer", "")) if request.method == "POST" else "./"
    return pages.render(request, "refusal.html", status, message=message[:500], back=back)


def _own_page(url: str) -> str:
    parts = urlsplit(url)
    return f"./{parts.path.rpartition('/')[2]}?{parts.query}".rstrip("?")


def listen(host: str, port: int, cert: Path | None, key: Path | None, plain_http: bool) -> socket.socket:
    if cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password=b"")
        except ssl.SSLError as error:
            raise RowscoutError(
                f"{cert} and {key or 'its contents'} are not a certificate and its key. "
                "Give --cert and --key as PEM files, with no passphrase."
            ) from error
    bound = bind(host, [port])
    if not (cert or plain_http or is_loopback(bound)):
        bound.close()
        raise RowscoutError(
            f"On {host}, anyone on the network could read tokens and passwords. Give --cert and --key, "
            "or add --plain-http behind a TLS proxy or on a VPN."
        )
    return bound
