"""A video file as a camera."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np

from edge.cameras.camera import Camera, Frame, turned
from edge.images import MAX_MEGAPIXELS, Image
from edge.parallel import ahead
from firmware_bridge.errors import RowscoutError

log = logging.getLogger(__name__)

_MAX_BAD_RUN = 100  # undecodable frames in a row; the end of the file looks the same


def open_video(path: Path) -> cv2.VideoCapture:
    """A decoder that turns frames upright by the file's rotation tag."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # faults are reported here, in plain words
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # An absolute path cannot be taken for a URL.
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise RowscoutError(
            f"{path} is not a video that Rowscout reads, or its recording was cut short. "
            "Copy it from the camera again, or convert it to MP4."
        )
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if pixels > MAX_MEGAPIXELS * 1e6:
        raise RowscoutError(f"{path} is larger than the limit of {MAX_MEGAPIXELS} MP. Scale it down.")
    return capture


class VideoCamera(Camera):
    """Frames are timed by the file's own timestamps, or by `fps`, counted from `start_ns`."""

    def __init__(
        self, path: Path, start_ns: int, is_utc: bool, fps: float | None, rotation_deg: int = 0
    ) -> None:
        self._capture = open_video(path)
        count = int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))
        super().__init__(f"video {path}", count if 0 < count < 2**31 else None)
        self._path, self._start_ns, self._is_utc, self._fps = path, start_ns, is_utc, fps
        self._rotation_deg = rotation_deg
        self._own_fps = self._capture.get(cv2.CAP_PROP_FPS) or 25.0
        self.duration_ns = round((self.total or 0) * 1e9 / (fps or self._own_fps))
        self._decoder = ThreadPoolExecutor(1, "video")  # of its own, since frames are decoded in turn

    def close(self) -> None:
        self._decoder.shutdown(cancel_futures=True)
        self._capture.release()

    def _read(self) -> tuple[Image, int, int] | None:
        """The next picture, its time into the video, and how many bad frames came before it."""
        for bad in range(_MAX_BAD_RUN):
            decoded, image = self._capture.read()
            if decoded:
                elapsed_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1000) * 1000
                return turned(np.asarray(image), self._rotation_deg), elapsed_ns, bad
        return None

    def _frames(self) -> Iterator[Frame]:
        index, last_ns, missing = -1, -1, 0
        results = ahead(self.pool and self._decoder, lambda _: self._read(), repeat(None), self.depth)
        while result := next(results):
            image, elapsed_ns, bad = result
            index, missing = index + 1 + bad, missing + bad
            if self._fps:
                elapsed_ns = round(index * 1e9 / self._fps)
            elif elapsed_ns <= last_ns:  # a bare stream has no timestamps
                elapsed_ns = last_ns + round((1 + bad) * 1e9 / self._own_fps)
            last_ns, time_ns = elapsed_ns, self._start_ns + elapsed_ns
            yield Frame(image, index, time_ns, utc_ns=time_ns if self._is_utc else None)
        # Some containers state only a duration, from which the count is an estimate.
        reached = max(index + 1, 0 if self._fps else last_ns * self._own_fps / 1e9 + 1)
        if missing or index < 0 or reached < 0.98 * (self.total or 0) - 2:
            log.warning(
                "%s is damaged or cut short: %d of %s frames were read. Copy it from the camera again.",
                self._path,
                index + 1 - missing,
                self.total or "its",
            )
            self.skipped.append(str(self._path))
