"""Keeping frames: as JPEG files beside the survey, and a small sample inside it."""

import re
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge.files import replacing
from edge.images import Image, to_jpeg, to_long_side
from firmware_bridge.utc import format_iso

_JPEG_QUALITY = 92  # berries must survive for a later model to count
_USUAL_BYTES_PER_PIXEL = 0.25
_MAX_WAITING = 8

MAX_SAMPLE_FRAMES, MAX_SAMPLE_BYTES = 40, 20_000_000
_SAMPLE_LONG_SIDE, _SAMPLE_QUALITY = 1920, 85
_FIRST_GAP_M, _GAP_GROWTH = 1.0, 1.2  # 20 frames in the first 160 m, and all within 6 km


def kept_bytes_per_s(pixels: int, keep_every_m: float, speed_kmh: float) -> float:
    """About what one camera's kept frames take while driving."""
    return pixels * _USUAL_BYTES_PER_PIXEL * speed_kmh / 3.6 / keep_every_m


class FrameKeeper:
    """Writes frames at a fixed spacing, from a thread of its own."""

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


class FrameSampler:
    """Picks one camera's frames to learn from, ever further apart.

    So a short survey has enough of them and a long one is spanned, and none that was synced is taken back.
    """

    def __init__(self, cameras: int) -> None:
        self._frames_left, self._bytes_left = MAX_SAMPLE_FRAMES // cameras, MAX_SAMPLE_BYTES // cameras
        self._growth = _GAP_GROWTH**cameras
        self._due_m, self._gap_m = 0.0, _FIRST_GAP_M

    def jpeg_if_due(self, image: Image, driven_m: float, has_fruit: bool) -> bytes | None:
        """It waits a little for fruit, but not for long: in a new vineyard the model may see none."""
        if not self._frames_left or driven_m < self._due_m + (0 if has_fruit else self._gap_m / 2):
            return None
        jpeg = to_jpeg(to_long_side(image, min(max(image.shape), _SAMPLE_LONG_SIDE)), _SAMPLE_QUALITY)
        if len(jpeg) > self._bytes_left:
            self._frames_left = 0
            return None
        self._frames_left, self._bytes_left = self._frames_left - 1, self._bytes_left - len(jpeg)
        self._due_m, self._gap_m = driven_m + self._gap_m, self._gap_m * self._growth
        return jpeg
