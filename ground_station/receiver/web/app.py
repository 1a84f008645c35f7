"""The receiver's socket and web application, and how each fault is answered."""

import logging
import socket
import sqlite3
import ssl
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from edge.sync import SendAgain, TooLarge
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.database import Store, first_line
from ground_station.receiver.store.surveys import NotTheOwner
from ground_station.receiver.web import devices, readers
from ground_station.web import bind, is_loopback, with_safe_headers

log = logging.getLogger(__name__)

FILES_MADE_AT_ONCE = 2  # others wait their turn, since a large report takes up to a gigabyte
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
    app.state.store, app.state.file_makers = store, anyio.CapacityLimiter(FILES_MADE_AT_ONCE)
    app.include_router(devices.router)
    app.include_router(readers.router)

    @app.get("/style.css", include_in_schema=False)
    def style() -> Response:
        return FileResponse(readers.PAGE / "style.css", media_type="text/css")

    @app.get("/favicon.ico", include_in_schema=False)
    def no_icon() -> Response:
        return Response(status_code=204)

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
    return readers.render("refusal.html", status, message=message[:500])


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
