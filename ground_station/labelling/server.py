"""The labelling page's web server: its listener, its routes, and who may call them."""

import mimetypes
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
import uvicorn
from fastapi import Body, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.changes import Change
from ground_station.labelling.kinds import CLICK_CLASSES, Crop, Kind
from ground_station.labelling.session import LabellingSession
from ground_station.web import LOOPBACK_NAMES, addresses, bind, is_loopback, server_for, with_safe_headers

USUAL_PORT = 8204
SPARE_PORTS = 20

STATIC = Path(__file__).parent / "static"

PAGE_HEADER = "x-rowscout"  # a browser lets no other site add a header without this server's consent
MAX_BODY_BYTES = 500_000
STALE_LINK = (
    "This link is old or cut short. Rowscout makes a new one at each start: "
    "scan the code, or open the whole link, that rowscout label printed."
)
REFUSAL_PAGE = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">'
    "<title>Teach Rowscout</title><h1>Teach Rowscout</h1><p>{}</p>"
)


@dataclass(frozen=True)
class Listener:
    """The bound socket, and the token that requests to it need."""

    socket: socket.socket
    token: str | None  # None on loopback

    def links(self) -> list[str]:
        """The page's addresses, with the one for this computer's browser first."""
        query = f"?token={self.token}" if self.token else ""
        return [f"http://{address}/{query}" for address in addresses(self.socket)]


def listen(host: str, port: int | None) -> Listener:
    """Bind `port`, or without one the usual port or the next that is free."""
    bound = bind(host, range(USUAL_PORT, USUAL_PORT + SPARE_PORTS) if port is None else [port])
    return Listener(bound, None if is_loopback(bound) else secrets.token_urlsafe(16))


def make_server(session: LabellingSession, listener: Listener) -> uvicorn.Server:
    """The page's server. Run it with `server.run([listener.socket])`."""
    return server_for(make_app(session, listener.token))


class AccessGuard:
    """ASGI middleware that admits only the page itself, on this computer or with the token."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, headers = Request(scope), []
        cookie = f"rowscout-{scope['server'][1]}"  # browsers share cookies between a computer's ports
        if self._is_token(request.query_params.get("token", "")):
            headers.append(
                (b"set-cookie", f"{cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax".encode())
            )
        refusal = self._refusal(request, cookie)
        app = _refusing(request, *refusal) if refusal else self._app
        await app(scope, receive, with_safe_headers(send, headers))

    def _is_token(self, text: str) -> bool:
        return self._token is not None and secrets.compare_digest(text.encode(), self._token.encode())

    def _refusal(self, request: Request, cookie: str) -> tuple[int, str] | None:
        host = request.headers.get("host", "")
        if self._token:
            if not any(
                map(self._is_token, (request.query_params.get("token", ""), request.cookies.get(cookie, "")))
            ):
                return 401, STALE_LINK
        # Another site can point its own name at this computer, and then counts as the same origin.
        elif host.removesuffix(f":{request.scope['server'][1]}").strip("[]") not in LOOPBACK_NAMES:
            return 403, "Open the link that rowscout label printed."
        if request.scope["path"].startswith("/api/") and request.headers.get(
            "sec-fetch-site", "none"
        ) not in ("same-origin", "none"):
            return 403, "Only the labelling page may ask this."
        if request.method in ("GET", "HEAD"):
            return None
        if (
            PAGE_HEADER not in request.headers
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return 403, "Only the labelling page may change labels."
        length = request.headers.get("content-length", "")
        if not length.isdigit() or int(length) > MAX_BODY_BYTES:
            return 413, f"A request must state its length, of at most {MAX_BODY_BYTES:,} bytes."
        return None


def _refusing(request: Request, status: int, reason: str) -> Response:
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": reason}, status)
    return HTMLResponse(REFUSAL_PAGE.format(reason), status)


def make_app(session: LabellingSession, token: str | None = None) -> AccessGuard:
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})

    @app.get("/api/folder")
    def folder() -> Response:
        return _json(
            {
                "id": session.folder.id,
                "path": str(session.folder.root),
                "classes": CLICK_CLASSES,
                "photos": [each.name for each in session.gallery.pictures.values() if not each.bunch],
                "thumbnails": [each.name for each in session.gallery.pictures.values() if each.bunch],
                "notices": session.notices(),
                "tallies": {kind: session.labels.tally(kind) for kind in get_args(Kind)},
            }
        )

    @app.get("/api/picture")
    def picture(photo: str, small: bool = False) -> Response:
        return Response(session.gallery.jpeg(photo, small=small), media_type="image/jpeg")

    @app.get("/api/labels")
    def labels(kind: Kind, photo: str) -> Response:
        return _json(session.labels.read(kind, photo))

    @app.post("/api/labels")
    def change(
        change: Annotated[Change, Body(discriminator="kind")], x_rowscout: Annotated[str, Header()]
    ) -> Response:
        if x_rowscout != session.folder.id:  # a page left open from a server with other photos
            return _json({"detail": "Rowscout now has another folder open."}, 409)
        session.labels.change(change)
        return _json(
            {
                "tally": session.labels.tally(change.kind),
                "labels": session.labels.read(change.kind, change.photo),
            }
        )

    @app.get("/api/overlay")
    def overlay(kind: Literal["grapes", "canopy", "olives"], photo: str) -> Response:
        png = session.overlay(kind, photo)
        return Response(png, media_type="image/png") if png else Response(status_code=204)

    @app.get("/api/guesses")
    def guesses(photo: str) -> Response:
        return _json(session.guesses(photo))

    @app.get("/api/disputed")
    def disputed() -> Response:
        return _json(session.disputed())

    @app.get("/api/bunches")
    def bunches(photo: str) -> Response:
        return _json(session.labels.bunches(photo))

    @app.post("/api/suggestions")
    def suggestions(kind: Annotated[Kind, Body()], seen: Annotated[list[str], Body()]) -> Response:
        return _json(session.suggest(kind, seen))

    @app.get("/api/models")
    def models() -> Response:
        return _json(session.listed_models())

    @app.get("/api/models/zip")
    def zipped(name: str) -> Response:
        return Response(session.models.zipped(name), media_type="application/zip")

    @app.post("/api/models/best")
    def choose(crop: Annotated[Crop, Body()], name: Annotated[str | None, Body()] = None) -> Response:
        session.models.choose(crop, name)
        return _json(session.listed_models())

    @app.get("/api/readiness")
    def readiness(kind: Kind) -> Response:
        return _json(session.readiness(kind))

    @app.get("/api/teaching")
    def teaching() -> Response:
        return _json(session.job.status)

    @app.post("/api/teaching")
    def teach(kind: Annotated[Kind, Body(embed=True)]) -> Response:
        session.teach(kind)
        return _json(session.job.status)

    @app.post("/api/teaching/stop")
    def stop() -> Response:
        session.job.stop()
        return _json(session.job.status)

    @app.exception_handler(RowscoutError)
    def refused(request: Request, error: RowscoutError) -> Response:
        return _json({"detail": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _json({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"[:300]}, 400)

    @app.exception_handler(OSError)
    def disk_fault(request: Request, error: OSError) -> Response:
        return _json({"detail": f"The disk refused: {error}."}, 507)

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, which stops modules
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return AccessGuard(app, token)


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
