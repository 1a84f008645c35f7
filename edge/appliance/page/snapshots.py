"""Encodes a picture when a phone asks for one, within a budget that all phones share."""

import threading
import time
from typing import Annotated, Literal

from msgspec import Meta, Struct

from edge.appliance.attendant import Attendant
from edge.appliance.pictures import close_up, overlaid
from edge.capture import judge
from edge.images import to_jpeg

LONG_SIDE_PX = 640
MAX_RATE_HZ = 5
MAX_CORE_SHARE = 0.05
_Share = Annotated[float, Meta(ge=0, le=1)]


class Wish(Struct, frozen=True):
    view: Literal["live", "focus"] = "live"
    camera: Annotated[int, Meta(ge=0)] = 0
    x: _Share = 0.5
    y: _Share = 0.5


class Snapshots:
    def __init__(self, attendant: Attendant) -> None:
        self._attendant = attendant
        self._turn = threading.Lock()
        self._due_s = 0.0

    def take(self, wish: Wish) -> tuple[bytes, float | None] | None:
        """A JPEG and, for a close-up, its sharpness. None while the camera has given nothing."""
        with self._turn:
            time.sleep(max(0.0, self._due_s - time.monotonic()))
            began_s, cpu_s = time.monotonic(), time.thread_time()
            snapshot = self._encode(wish)
            self._due_s = began_s + max(1 / MAX_RATE_HZ, (time.thread_time() - cpu_s) / MAX_CORE_SHARE)
            return snapshot

    def _encode(self, wish: Wish) -> tuple[bytes, float | None] | None:
        progress = self._attendant.progress
        frame = dict(enumerate(progress.newest)).get(wish.camera)
        view = dict(enumerate(progress.views)).get(wish.camera)
        if wish.view == "focus" and frame is not None:
            image = close_up(frame.image, wish.x, wish.y)
            return to_jpeg(image, 92), judge(image).sharpness
        return None if view is None else (to_jpeg(overlaid(view, LONG_SIDE_PX), 70), None)
