"""Keeping frames as JPEG files beside the survey, from a thread of its own."""

import re
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge.files import replacing
from edge.images import Image, to_jpeg
from firmware_bridge.utc import format_iso

_JPEG_QUALITY = 92  # berries must survive for a later model to count
_USUAL_BYTES_PER_PIXEL = 0.25
_MAX_WAITING = 8


def kept_bytes_per_s(pixels: int, keep_every_m: float, speed_kmh: float) -> float:
    """About what one camera's kept frames take while driving."""
    return pixels * _USUAL_BYTES_PER_PIXEL * speed_kmh / 3.6 / keep_every_m


class FrameKeeper:
    def __init__(self, survey: Path, every_m: float | None, live: bool) -> None:
        self.every_m = every_m
        self._due_m: dict[int, float] = {}
        self.fault: OSError | None = None
        self._survey, self._live = survey, live
        self._pool = ThreadPoolExecutor(1, "kept frames")
        self._waiting: deque[Future[None]] = deque()

    def keep_if_due(
        self, image: Image, camera_id: int, frame_id: int, utc_ns: int | None, driven_m: float
    ) -> str | None:
        """Its path from the survey's folder. A live loop would rather skip it than wait for the disk."""
        due_m = self._due_m.get(camera_id, 0.0)
        if not self.every_m or driven_m < due_m:
            return None
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft().result()
        if len(self._waiting) >= _MAX_WAITING:
            if self._live:
                return None
            self._waiting.popleft().result()
        moment = "" if utc_ns is None else "_" + re.sub("[-:]", "", format_iso(utc_ns))
        name = f"{self._survey.stem}-frames/camera-{camera_id}/{frame_id:07d}{moment}.jpg"
        self._waiting.append(self._pool.submit(self._write, self._survey.parent / name, image))
        # Counted from when it was due, so that rounding up to whole frames does not stretch the spacing.
        self._due_m[camera_id] = max(due_m, driven_m - self.every_m / 2) + self.every_m
        return name

    def close(self) -> None:
        self._pool.shutdown()

    def _write(self, path: Path, image: Image) -> None:
        encoded = to_jpeg(image, _JPEG_QUALITY)
        try:
            with replacing(path) as draft:
                draft.write_bytes(encoded)
        except OSError as error:
            self.fault = error
