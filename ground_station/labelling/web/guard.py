"""Who may ask: the page itself, on this computer or with the token."""

import secrets

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ground_station.web import LOOPBACK_NAMES, with_safe_headers

PAGE_HEADER = "x-rowscout"  # a browser lets no other site add a header without this server's consent
MAX_BODY_BYTES = 500_000


class Guard:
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
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, with_safe_headers(send, headers))

    def _is_token(self, text: str) -> bool:
        return self._token is not None and secrets.compare_digest(text.encode(), self._token.encode())

    def _refusal(self, request: Request, cookie: str) -> tuple[int, str] | None:
        host = request.headers.get("host", "")
        if self._token:
            if not any(
                map(self._is_token, (request.query_params.get("token", ""), request.cookies.get(cookie, "")))
            ):
                return 401, "Open the whole link that `rowscout label` printed, with its token."
        # Another site can point its own name at this computer, and then counts as the same origin.
        elif host.removesuffix(f":{request.scope['server'][1]}").strip("[]") not in LOOPBACK_NAMES:
            return 403, "Open the link that `rowscout label` printed."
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
