"""The page's routes, as a Bottle application."""

import threading
import time
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from bottle import Bottle, HTTPError, HTTPResponse, request, static_file
from msgspec import Meta, Struct

from edge.appliance import history
from edge.appliance.page.findings import setup_view
from edge.appliance.pictures import close_up, focus_score, overlaid
from edge.appliance.status import RigStatus
from edge.appliance.upload import ModelUpload
from edge.capture import MAX_BLOCK_CHARACTERS
from edge.images import to_jpeg
from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError

LONG_SIDE_PX = 640
MAX_PICTURES_HZ = 5
MAX_CORE_SHARE = 0.05
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_SURVEY = r"/surveys/<name:re:[0-9][\w-]{0,99}>"
_Share = Annotated[float, Meta(ge=0, le=1)]
_Count = Annotated[int, Meta(ge=0)]
_Block = Annotated[str, Meta(max_length=MAX_BLOCK_CHARACTERS)]
_Fields = TypeVar("_Fields", bound=Struct)


class _PictureQuery(Struct):
    view: Literal["live", "focus"] = "live"
    camera: _Count = 0
    x: _Share = 0.5
    y: _Share = 0.5


class _Order(Struct, forbid_unknown_fields=True):
    block: _Block | None = None
    started: bool | None = None
    next: bool = False  # close the open survey, and begin another
    seen: tuple[str, int] | None = None  # `boot` and `stops` on the sender's screen


class _Lens(Struct):
    hfov: Annotated[float, Meta(ge=2, le=170)] | None = None


class _Choices(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The config checks the values."""

    side: str | None = None
    distance: float | None = None
    hfov: float | None = None
    preset: str | None = None
    speed_kmh: float | None = None


class _Piece(Struct):
    name: str
    size: _Count
    offset: _Count


class _Listing(Struct):
    skip: _Count = 0


class _Name(Struct, forbid_unknown_fields=True):
    block: _Block


def make_app(token: str, status: RigStatus) -> Bottle:
    """`server.guarded` checks the token. Here it is only written into the page's own links."""
    app = Bottle()
    app.default_error_handler = lambda error: _answer(error.body.encode(), "text/plain", error.status_code)
    app.install(_as_json)
    files = {
        each.name: each.read_bytes().replace(b"{{token}}", token.encode())
        for each in (resources.files(__package__) / "static").iterdir()
    }

    @app.get(["/", f"/<name:re:{'|'.join(files).replace('.', '[.]')}>"])
    def file(name: str = "index.html") -> HTTPResponse:
        return _answer(files[name], f"{_MEDIA_TYPES[name.partition('.')[2]]}; charset=utf-8")

    _add_driving(app, status)
    _add_setting_up(app, status)
    _add_surveys(app, status)
    return app


def _add_driving(app: Bottle, status: RigStatus) -> None:
    encoding, ordering, due_s = threading.Lock(), threading.Lock(), 0.0
    app.get("/status")(lambda: status.summary())

    @app.get("/picture")
    def picture() -> HTTPResponse:
        """Encoded on request, within a rate and a share of a core that all phones share."""
        nonlocal due_s
        query = _query(_PictureQuery)
        with encoding:
            time.sleep(max(0.0, due_s - time.monotonic()))
            began_s, cpu_s = time.monotonic(), time.thread_time()
            answer = _picture(status, query)
            due_s = began_s + max(1 / MAX_PICTURES_HZ, (time.thread_time() - cpu_s) / MAX_CORE_SHARE)
        return answer

    @app.post("/control")
    def command() -> object:
        """An order that comes twice, or after the state has moved on, has no effect."""
        order, control = _body(_Order), status.control
        with ordering:
            if order.seen in (None, (status.boot, control.stops)):
                if order.started is False or order.next:  # first, so that the name is the next survey's
                    control.stop()
                if order.block is not None:
                    control.name_block(order.block)
                    status.interruption.block = None
                if order.started or order.next:
                    control.start()
        return status.summary()


def _picture(status: RigStatus, query: _PictureQuery) -> HTTPResponse:
    """A close-up carries its sharpness, if it shows enough. There is no content without a fresh frame."""
    progress = status.progress
    if status.has_picture(progress, query.camera):
        if query.view == "focus" and (frame := progress.newest[query.camera]):
            image = close_up(frame.image, query.x, query.y)
            score = {} if (sharpness := focus_score(image)) is None else {"Sharpness": f"{sharpness:.3f}"}
            return _answer(to_jpeg(image, 92), "image/jpeg", 200, **score)
        if view := progress.views[query.camera]:
            return _answer(to_jpeg(overlaid(view, LONG_SIDE_PX), 70), "image/jpeg")
    return HTTPResponse(status=204)


def _add_setting_up(app: Bottle, status: RigStatus) -> None:
    setup, upload = status.setup, ModelUpload(status.setup)
    app.get("/setup")(lambda: setup_view(status, _query(_Lens).hfov))
    app.post("/setup")(lambda: setup.change(msgspec.to_builtins(_body(_Choices))))
    app.delete("/model")(lambda: setup.change({"model": setup.given.model}))

    @app.post("/model")
    def receive() -> None:
        piece = _query(_Piece)
        upload.add(piece.name, piece.size, piece.offset, request.body.read())


def _add_surveys(app: Bottle, status: RigStatus) -> None:
    out, reading = status.config.out, threading.Lock()

    def find(name: str, closed: bool = True) -> Path:
        if not (path := Path(out, name + SUFFIX)).is_file():
            raise HTTPError(404, "That survey is no longer here.")
        if closed and path == status.progress.path:
            raise RowscoutError("That survey is still open. Stop it first.")
        return path

    @app.get("/surveys")
    def listing() -> object:
        paths, open_path = history.newest_first(out)[_query(_Listing).skip :], status.progress.path
        still_open = {"open": True, "block": status.control.block, "bunches": status.progress.bunches}
        with reading:  # a long survey's totals take a while, and several phones must not take every core
            surveys = [
                still_open | {"id": path.stem, "notes": []} if path == open_path else history.listed(path)
                for path in paths[: history.PAGE_SURVEYS]
            ]
        return {"surveys": surveys, "more": len(paths) > len(surveys)}

    @app.get(_SURVEY)
    def download(name: str) -> HTTPResponse:
        path = find(name)
        if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:  # the file alone would lack rows
            raise RowscoutError("That survey was cut short, and is not yet recovered. Switch off and on.")
        return static_file(path.name, out, "application/vnd.sqlite3", download=True)

    app.post(_SURVEY)(lambda name: status.rename(find(name), _body(_Name).block))
    app.get(f"{_SURVEY}/ground")(lambda name: history.ground(find(name, False), _query(history.Cursor)))

    @app.get("/tonight")
    def tonight() -> object:
        pose = status.progress.pose
        return history.tonight(out, pose.utc_ns if pose else None)


def _query(kind: type[_Fields]) -> _Fields:
    return msgspec.convert(dict(request.query.decode()), kind, strict=False)


def _body(kind: type[_Fields]) -> _Fields:
    return msgspec.json.decode(request.body.read(), type=kind)


def _as_json(route: Callable[..., Any]) -> Callable[..., HTTPResponse]:
    """A Bottle plug-in. A refusal's text is written for the driver."""

    def answer(**parts: str) -> HTTPResponse:
        try:
            result = route(**parts)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise HTTPError(400, str(error)) from error
        except RowscoutError as error:
            raise HTTPError(409, str(error)) from error
        except OSError as error:
            raise HTTPError(507, f"The disk refused that: {error.strerror}.") from error
        if isinstance(result, HTTPResponse):
            return result
        return _answer(msgspec.json.encode(result), "application/json")

    return answer


def _answer(body: bytes, media_type: str, status: int = 200, **headers: str) -> HTTPResponse:
    return HTTPResponse(body, status, {"Content-Type": media_type, **headers})
