"""A frame, and the base of every source of frames."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from edge.images import Image
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

POLL_S = 0.05
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}

Pixels = Image | Callable[[], Image]  # a function puts off decoding until someone looks


class UnreadableFrame(RowscoutError):
    """A recording goes on without it."""

    def __init__(self, message: str, file: object) -> None:
        super().__init__(message)
        self.file = str(file)


@dataclass(frozen=True, slots=True)
class Frame:
    """A picture and the moment at which it was exposed."""

    pixels: Pixels
    index: int
    time_ns: int  # the middle of the exposure, on the same clock as Pose.time_ns
    name: str | None = None  # the photo's file name, where there is one
    utc_ns: int | None = None  # of a recording whose UTC is known; a live frame takes it from its pose
    after_loss: bool = False  # the camera failed and was opened again since the previous frame
    may_be_last: bool = False  # of a recording, or of one of its videos
    left_out: int = 0  # frames of a video that lie between this one and the next that is given

    @property
    def image(self) -> Image:
        return self.pixels() if callable(self.pixels) else self.pixels

    def decoded(self) -> "Frame":
        """Raises UnreadableFrame."""
        return replace(self, pixels=self.pixels()) if callable(self.pixels) else self


class Camera:
    """Iterate once for frames in time order. A subclass gives `_frames`, and `close` if it holds anything."""

    live = False
    decodes_in_turn = False  # a frame can be decoded only until the next is asked for
    footage: str | None = None  # the fingerprint of a recording's content
    local_start_ns: int | None = None  # a recording's start by the camera's own clock, where UTC is unknown
    nominal_times = False  # no rate is known, so the times give only an order

    def __init__(self, description: str = "", total: int | None = None) -> None:
        self.description = description
        self.total = total
        self.dropped = 0
        self.skipped: list[str] = []
        self.paced = False  # play a recording in real time, on the monotonic clock
        self.step_s = 0.0  # frames need be no closer than this, so a video may leave some out
        self.fault: str | None = None  # why a live camera gives no frames at present
        self._stopped = False

    def stop(self) -> None:
        """End the iteration. It takes no lock, so a signal handler may call it."""
        self._stopped = True

    def close(self) -> None:
        pass

    def __iter__(self) -> Iterator[Frame]:
        for frame in self.undecoded():
            try:
                decoded = frame.decoded()
            except UnreadableFrame as error:
                self.skip(error)
            else:
                yield decoded

    def undecoded(self) -> Iterator[Frame]:
        """For a caller that will not look at every frame."""
        shift_ns = None
        for frame in self._frames():
            if frame.index + 1 == self.total:
                frame = replace(frame, may_be_last=True)
            if self.paced:
                if shift_ns is None:
                    shift_ns = time.monotonic_ns() - frame.time_ns
                frame = replace(frame, time_ns=frame.time_ns + shift_ns, utc_ns=None)
                while not self._stopped and (early_ns := frame.time_ns - time.monotonic_ns()) > 0:
                    time.sleep(min(early_ns / 1e9, POLL_S))
            if self._stopped:
                return
            yield frame

    def skip(self, error: UnreadableFrame) -> None:
        log.warning("Skipped: %s", error)
        self.skipped.append(error.file)

    def _frames(self) -> Iterator[Frame]:
        raise NotImplementedError


def turned(image: Image, rotation_deg: int) -> Image:
    return np.asarray(cv2.rotate(image, _TURNS[rotation_deg])) if rotation_deg else image


def upright_later(pixels: Pixels, rotation_deg: int) -> Pixels:
    """Decoded and turned when first looked at, and kept from then on."""
    return cache(lambda: turned(pixels() if callable(pixels) else pixels, rotation_deg))
