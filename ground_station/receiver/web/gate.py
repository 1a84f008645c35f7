"""Who may ask, and how much they may send."""

import base64
import hmac
from collections import defaultdict
from typing import Annotated

import anyio
from fastapi import Depends, Header, HTTPException, Request
from fastapi.openapi.models import HTTPBase
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.security.base import SecurityBase
from starlette.datastructures import UploadFile

from edge.survey import FORMAT_VERSION
from edge.sync import wire
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store.access import Credential, find_login, find_session, holder_of
from ground_station.receiver.store.database import Store

MAX_UPLOAD_S = 1800  # a vehicle that drives out of range never closes its connection
MAX_FORM_BYTES = 20_000
MAX_FILE_BYTES = 20_000_000
COOKIE = "rowscout_session"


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
            "The token is wrong or revoked. Make a new one on the receiver's page, under Access.",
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


class NotLoggedIn(Exception):
    pass


class ReaderLogin(SecurityBase):
    """A browser's session, or HTTP Basic for scripts. FastAPI's own refuses a name with an accent."""

    model = HTTPBase(scheme="basic", description="A person's login, from `rowscout login add`.")
    scheme_name = "ReaderLogin"

    def __call__(self, store: TheStore, request: Request) -> Credential:
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        try:
            name, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            name = password = ""
        person = find_session(store, request.cookies[COOKIE]) if COOKIE in request.cookies else None
        request.state.in_session = person is not None
        if not person and scheme.lower() == "basic":
            person = find_login(store, name, password)
        if not person:
            raise NotLoggedIn
        request.state.person = person
        return person


reader = ReaderLogin()
Person = Annotated[Credential, Depends(reader)]


def form_token(request: Request) -> str | None:
    """Every form carries it, and another site's page cannot know it. Only a session has one."""
    return (
        hmac.new(request.cookies[COOKIE].encode(), b"form", "sha256").hexdigest()
        if request.state.in_session
        else None
    )


class Form(defaultdict[str, str]):
    """Its fields, with an absent one as empty."""

    file: tuple[str, bytes] = ("", b"")


async def read_form(request: Request, most_bytes: int) -> Form:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(403, "This came from another site's page, so nothing was changed.")
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "A form must state its length.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise wire.TooLarge(f"That is over the limit of {most_bytes / 1e6:g} MB.")
    form = Form(str)
    async with request.form(max_files=1, max_fields=50) as fields:
        for name, value in fields.items():
            if isinstance(value, UploadFile):
                form.file = value.filename or "", await value.read()
            elif "\0" in value:
                raise RowscoutError("The text holds a character that cannot be stored. Type it again.")
            else:
                form[name] = value.strip()
    return form


async def own_form(request: Request, person: Person) -> Form:
    form = await read_form(request, MAX_FILE_BYTES if person.role == "editor" else MAX_FORM_BYTES)
    token = form_token(request)
    if not (token and hmac.compare_digest(token.encode(), form["token"].encode())):
        raise HTTPException(403, "The form is out of date, so nothing was changed. Open its page again.")
    return form


async def editor(person: Person) -> None:
    if person.role != "editor":
        raise HTTPException(403, "Your login can only read. Ask an editor for one that can change things.")


async def _edit(request: Request, person: Person) -> Form:
    await editor(person)
    return await own_form(request, person)


Edit = Annotated[Form, Depends(_edit)]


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
