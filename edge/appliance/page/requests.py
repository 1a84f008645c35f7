"""The page's files and the requests that it makes. Every address carries the token, so there is no cookie."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from importlib import resources
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec

from edge.appliance.attendant import Attendant
from edge.appliance.page.snapshots import Snapshots, Wish
from edge.appliance.page.status import status
from edge.capture import MAX_BLOCK_CHARACTERS, Control

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}


@dataclass(frozen=True)
class Answer:
    status: HTTPStatus
    body: bytes = b""
    media_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


class _Order(msgspec.Struct, forbid_unknown_fields=True):
    block: Annotated[str, msgspec.Meta(max_length=MAX_BLOCK_CHARACTERS)] | None = None
    started: bool | None = None


class Page:
    def __init__(self, token: str, attendant: Attendant, control: Control) -> None:
        self._token, self._attendant, self._control = token, attendant, control
        self._snapshots = Snapshots(attendant)
        static = resources.files(__package__) / "static"
        self._files = {
            path: Answer(
                HTTPStatus.OK,
                (static / name).read_bytes().replace(b"{{token}}", token.encode()),
                f"{media_type}; charset=utf-8",
            )
            for path, (name, media_type) in _FILES.items()
        }

    def answer(self, method: str, target: str, body: bytes) -> Answer:
        path, _, query = target.partition("?")
        fields = dict(parse_qsl(query))
        if not secrets.compare_digest(fields.get("token", "").encode(), self._token.encode()):
            return Answer(HTTPStatus.FORBIDDEN, b"Open the whole link from: sudo rowscout service link")
        try:
            match method, path:
                case "GET", "/status":
                    return self._status()
                case "GET", "/picture":
                    return self._picture(msgspec.convert(fields, Wish, strict=False))
                case "POST", "/control":
                    return self._obey(msgspec.json.decode(body, type=_Order))
                case "GET", _ if path in self._files:
                    return self._files[path]
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return Answer(HTTPStatus.BAD_REQUEST, str(error).encode())
        return Answer(HTTPStatus.NOT_FOUND, b"There is no such page.")

    def _status(self) -> Answer:
        body = msgspec.json.encode(status(self._attendant, self._control))
        return Answer(HTTPStatus.OK, body, "application/json")

    def _picture(self, wish: Wish) -> Answer:
        if (snapshot := self._snapshots.take(wish)) is None:
            return Answer(HTTPStatus.NO_CONTENT)
        jpeg, sharpness = snapshot
        headers = {} if sharpness is None else {"Sharpness": f"{sharpness:.3f}"}
        return Answer(HTTPStatus.OK, jpeg, "image/jpeg", headers)

    def _obey(self, order: _Order) -> Answer:
        if order.started is False:  # first, or a new name would open a survey only to close it
            self._control.stop()
        if order.block is not None:
            self._control.name_block(order.block)
        if order.started:
            self._control.start()
        return self._status()
