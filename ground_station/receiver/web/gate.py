"""Who may ask, and how much they may send."""

import base64
from typing import Annotated

import anyio
from fastapi import Depends, Header, HTTPException, Request
from fastapi.openapi.models import HTTPBase
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.security.base import SecurityBase

from edge.survey import FORMAT_VERSION
from edge.sync import wire
from ground_station.receiver.store.access import holder_of, is_reader
from ground_station.receiver.store.database import Store

MAX_UPLOAD_S = 1800  # a vehicle that drives out of range never closes its connection


async def _store(request: Request) -> Store:
    return request.app.state.store


TheStore = Annotated[Store, Depends(_store)]
_bearer = HTTPBearer(auto_error=False, description="A device's token, from `rowscout token add`.")


def device(
    store: TheStore,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    protocol: Annotated[str, Header(alias=wire.PROTOCOL_HEADER)] = "",
    survey_format: Annotated[str, Header(alias=wire.FORMAT_HEADER)] = "",
) -> str:
    """The name of the device that asks, which must not be of a later release."""
    name = bearer and holder_of(store, "device", bearer.credentials)
    if not name:
        raise HTTPException(
            401,
            "The token is wrong or revoked. Make a new one on the receiver with `rowscout token add NAME`.",
            {"WWW-Authenticate": "Bearer"},
        )
    for what, theirs, ours in (
        ("protocol", protocol, wire.PROTOCOL_VERSION),
        ("survey format", survey_format, FORMAT_VERSION),
    ):
        if theirs not in map(str, range(1, ours + 1)):
            raise HTTPException(
                426,
                f"The device sends {what} {theirs[:20] or 'none'}, and the receiver takes up to {ours}. "
                "Upgrade Rowscout on the older one.",
            )
    return name


class ReaderLogin(SecurityBase):
    """HTTP Basic. FastAPI's own refuses a name with an accent."""

    model = HTTPBase(scheme="basic", description="A reader's login, from `rowscout login add`.")
    scheme_name = "ReaderLogin"

    def __call__(self, store: TheStore, request: Request) -> None:
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        try:
            name, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            name = password = ""
        if scheme.lower() != "basic" or not is_reader(store, name, password):
            raise HTTPException(
                401,
                "Log in with a reader's name and password. `rowscout login add NAME` makes them.",
                {"WWW-Authenticate": 'Basic realm="Rowscout", charset="UTF-8"'},
            )


async def body(request: Request) -> bytes:
    """Read only after the device is known, and never past the limit."""
    too_large = wire.TooLarge(f"An upload may take at most {wire.MAX_UPLOAD_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > wire.MAX_UPLOAD_BYTES:
        raise too_large
    parts, size = [], 0
    with anyio.fail_after(MAX_UPLOAD_S):
        async for part in request.stream():
            parts.append(part)
            size += len(part)
            if size > wire.MAX_UPLOAD_BYTES:
                raise too_large
    return b"".join(parts)
