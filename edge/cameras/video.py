"""One video file or several as a camera."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from edge.cameras.camera import Camera, Frame, turned
from edge.images import MAX_MEGAPIXELS, Image
from firmware_bridge.errors import RowscoutError
from firmware_bridge.recordings import Container, VideoClock, not_a_video, read_container

if TYPE_CHECKING:
    from edge.cameras.decoder import Decoder

log = logging.getLogger(__name__)

_MAX_BAD_RUN = 100  # undecodable frames in a row; the end of the file looks the same
_COUNT_ERROR = 1  # frames by which a count that is reckoned from the duration may be too high
_MAX_PIXEL_ASPECT = 2.0  # a tag beyond any camera's is passed over
_BARE_STREAMS = (
    b"\0\0\0\1",
    b"\0\0\1\x09",
    b"\0\0\1\x40",
    b"\0\0\1\x67",
    b"\0\0\1\x27",
    b"\xff\xd8",
)  # H.26x, MJPEG


class Capture:
    """As much of cv2.VideoCapture as Rowscout uses, with square pixels: a camcorder's 1440 x 1080 is 16:9."""

    def __init__(self, opencv: cv2.VideoCapture, pyav: Decoder | None = None) -> None:
        self.pyav = pyav
        self._decoder = decoder = pyav or opencv
        self.get, self.set, self.grab, self.release = decoder.get, decoder.set, decoder.grab, decoder.release
        aspect = opencv.get(cv2.CAP_PROP_SAR_NUM) / (opencv.get(cv2.CAP_PROP_SAR_DEN) or 1)
        scales = (aspect if 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT else 1.0, 1.0)
        self._scales = scales[::-1] if opencv.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90 else scales

    def read(self) -> tuple[bool, Image | None]:
        return self.retrieve() if self.grab() else (False, None)

    def retrieve(self) -> tuple[bool, Image | None]:
        decoded, image = self._decoder.retrieve()
        if not decoded or image is None:
            return False, None
        if self._scales != (1, 1):
            image = cv2.resize(image, None, None, *self._scales, cv2.INTER_CUBIC)
        return True, np.asarray(image)


def open_video(path: Path, container: Container | None = None, leaves_out: bool = False) -> Capture:
    """A decoder that gives standard colour, and turns frames upright by the file's rotation tag.

    With `leaves_out`, it is one that can leave out frames, if the file has any to spare.
    """
    capture, container = _open_with_opencv(path), container or read_container(path)
    container.require("HDR colour")
    if container.transfer is None and not (leaves_out and container.has_b_frames):
        return Capture(capture)
    from edge.cameras.decoder import Decoder

    return Capture(capture, Decoder(path, container.transfer, capture))


def _open_with_opencv(path: Path) -> cv2.VideoCapture:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # faults are reported here, in plain words
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    # An absolute path cannot be taken for a URL. As text, one that is not UTF-8 crashes OpenCV.
    capture = cv2.VideoCapture(os.fsencode(path.resolve()), cv2.CAP_FFMPEG)  # type: ignore[call-overload]
    if not capture.isOpened():
        raise not_a_video(path)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    if pixels > MAX_MEGAPIXELS * 1e6:
        raise RowscoutError(f"{path} is larger than the limit of {MAX_MEGAPIXELS} MP. Scale it down.")
    return capture


@dataclass(frozen=True)
class Video:
    """A file that can be decoded."""

    path: Path
    container: Container
    frames: int  # that it shows; 0 if it does not say
    fps: float  # as it plays
    is_bare: bool  # a stream without timestamps, whose `fps` is only nominal


def probe_video(path: Path) -> Video:
    capture, container = _open_with_opencv(path), read_container(path)
    container.require("HDR colour")
    count, fps = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS) or 25.0
    with path.open("rb") as file:
        is_bare = file.read(4).startswith(_BARE_STREAMS)
    if not 0 < count < 2**31:  # its packets are counted, without decoding them
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        count = sum(iter(capture.grab, False))
    elif container.duration_ns and not is_bare:
        count = min(count, round(container.duration_ns * fps / 1e9))  # a trimmed file hides some
    return Video(path, container, count, fps, is_bare)


class Chapter(NamedTuple):
    """A video, and how its frames are timed."""

    video: Video
    clock: VideoClock
    fps: float | None = None  # in place of its timestamps
    start_ns: int = 0
    after_break: bool = False  # the camera was off since the chapter before

    @property
    def duration_ns(self) -> int:
        return self.clock.elapsed_ns(round(self.video.frames * 1e9 / (self.fps or self.video.fps)))


class VideoCamera(Camera):
    """Chapters in turn, with their frames numbered on from one to the next."""

    decodes_in_turn = True

    def __init__(self, chapters: Sequence[Chapter], is_utc: bool, rotation_deg: int = 0) -> None:
        more = f" and {len(chapters) - 1} more" if len(chapters) > 1 else ""
        total = sum(chapter.video.frames for chapter in chapters)
        super().__init__(f"video {chapters[0].video.path}{more}", total or None)
        self._chapters, self._is_utc, self._rotation_deg = chapters, is_utc, rotation_deg
        self._open = ExitStack()

    def close(self) -> None:
        self._open.close()

    def _frames(self) -> Iterator[Frame]:
        first, last_ns = 0, None
        for chapter in self._chapters:
            video, after_loss, index = chapter.video, chapter.after_break, -1
            capture = open_video(video.path, video.container, leaves_out=True)
            self._open.callback(capture.release)
            pixels = partial(self._retrieve, capture, video.path)
            for index, elapsed_ns, left_out in self._grabbed(capture, chapter):
                time_ns = chapter.start_ns + chapter.clock.elapsed_ns(elapsed_ns)
                last_ns = time_ns if last_ns is None else max(time_ns, last_ns + 1000)
                utc_ns, may_be_last = (
                    last_ns if self._is_utc else None,
                    index + 1 + _COUNT_ERROR >= video.frames,
                )
                yield Frame(pixels, first + index, last_ns, None, utc_ns, after_loss, may_be_last, left_out)
                after_loss = False
            first += index + 1
            self.close()

    def _retrieve(self, capture: Capture, path: Path) -> Image:
        _, image = capture.retrieve()
        if image is None:
            raise not_a_video(path)
        return turned(image, self._rotation_deg)

    def _grabbed(self, capture: Capture, chapter: Chapter) -> Iterator[tuple[int, int, int]]:
        """While the decoder holds a frame: its number, its time into the video, and its `left_out`."""
        video, pyav = chapter.video, capture.pyav
        frame_s = chapter.duration_ns / max(video.frames, 1) / 1e9
        index, last_ns, missing, left_out = -1, -1, 0, 0
        while (bad := next((tries for tries in range(_MAX_BAD_RUN) if capture.grab()), None)) is not None:
            elapsed_ns = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1000) * 1000
            index, missing = index + 1 + bad + left_out, missing + bad
            if chapter.fps:
                elapsed_ns = round(index * 1e9 / chapter.fps)
            elif elapsed_ns <= last_ns:  # a timestamp that is repeated, or absent
                elapsed_ns = last_ns + round((1 + bad) * 1e9 / video.fps)
            last_ns, left_out = elapsed_ns, pyav.left_out if pyav else 0
            yield index, elapsed_ns, left_out
            if pyav and frame_s:
                pyav.longest_gap = max(1, int(self.step_s / frame_s))
        missing += pyav.damaged if pyav else 0
        # Some containers state only a duration, from which the count is an estimate.
        reached = max(index + 1, 0 if chapter.fps else last_ns * video.fps / 1e9 + 1)
        if missing or index < 0 or reached < 0.98 * video.frames - 2:
            log.warning(
                "%s is damaged or cut short: %d of %s frames were read. Copy it from the camera again.",
                video.path,
                index + 1 - missing,
                video.frames or "its",
            )
            self.skipped.append(str(video.path))
