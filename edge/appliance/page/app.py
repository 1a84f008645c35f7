"""The page's routes, as a Bottle application: its files, the status, pictures and commands."""

import threading
import time
from importlib import resources
from typing import Annotated, Literal

import msgspec
from bottle import Bottle, HTTPError, HTTPResponse, request
from msgspec import Meta, Struct

from edge.appliance.pictures import close_up, overlaid
from edge.appliance.status import RigStatus
from edge.capture import MAX_BLOCK_CHARACTERS, Control, Progress, judge
from edge.images import to_jpeg

LONG_SIDE_PX = 640
MAX_PICTURES_HZ = 5
MAX_CORE_SHARE = 0.05
_FILES = {"index.html": "text/html", "page.js": "text/javascript", "page.css": "text/css"}
_Share = Annotated[float, Meta(ge=0, le=1)]


class _PictureQuery(Struct, frozen=True):
    view: Literal["live", "focus"] = "live"
    camera: Annotated[int, Meta(ge=0)] = 0
    x: _Share = 0.5
    y: _Share = 0.5


class _ControlRequest(Struct, forbid_unknown_fields=True):
    block: Annotated[str, Meta(max_length=MAX_BLOCK_CHARACTERS)] | None = None
    started: bool | None = None


def make_app(token: str, status: RigStatus, control: Control) -> Bottle:
    """`server.guarded` checks the token. Here it is only written into the page's own links."""
    app, static = Bottle(), resources.files(__package__) / "static"
    app.default_error_handler = lambda error: _answer(error.body.encode(), "text/plain", error.status_code)
    files = {name: (static / name).read_bytes().replace(b"{{token}}", token.encode()) for name in _FILES}
    encoding, due_s = threading.Lock(), 0.0

    @app.get(["/", "/<name:re:page[.](?:js|css)>"])
    def file(name: str = "index.html") -> HTTPResponse:
        return _answer(files[name], f"{_FILES[name]}; charset=utf-8")

    @app.get("/status")
    def summary() -> HTTPResponse:
        return _answer(msgspec.json.encode(status.summary(control)), "application/json")

    @app.get("/picture")
    def picture() -> HTTPResponse:
        """Encoded on request, within a rate and a share of a core that all phones share."""
        nonlocal due_s
        try:
            query = msgspec.convert(dict(request.query), _PictureQuery, strict=False)
        except msgspec.DecodeError as error:
            raise HTTPError(400, str(error)) from error
        with encoding:
            time.sleep(max(0.0, due_s - time.monotonic()))
            began_s, cpu_s = time.monotonic(), time.thread_time()
            answer = _picture(status.progress, query)
            due_s = began_s + max(1 / MAX_PICTURES_HZ, (time.thread_time() - cpu_s) / MAX_CORE_SHARE)
        return answer

    @app.post("/control")
    def command() -> HTTPResponse:
        try:
            wanted = msgspec.json.decode(request.body.read(), type=_ControlRequest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise HTTPError(400, str(error)) from error
        if wanted.started is False:  # first, or a new name would open a survey only to close it
            control.stop()
        if wanted.block is not None:
            control.name_block(wanted.block)
        if wanted.started:
            control.start()
        return summary()

    return app


def _picture(progress: Progress, query: _PictureQuery) -> HTTPResponse:
    """A close-up carries its sharpness. There is no content while the camera has given nothing."""
    frame = dict(enumerate(progress.newest)).get(query.camera)
    view = dict(enumerate(progress.views)).get(query.camera)
    if query.view == "focus" and frame is not None:
        image = close_up(frame.image, query.x, query.y)
        return _answer(to_jpeg(image, 92), "image/jpeg", Sharpness=f"{judge(image).sharpness:.3f}")
    if view is None:
        return HTTPResponse(status=204)
    return _answer(to_jpeg(overlaid(view, LONG_SIDE_PX), 70), "image/jpeg")


def _answer(body: bytes, media_type: str, status: int = 200, **headers: str) -> HTTPResponse:
    return HTTPResponse(body, status, {"Content-Type": media_type, **headers})
