"""Decoding with PyAV, for what OpenCV cannot do: HDR colour, and leaving out frames that nobody needs."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from edge.cameras.camera import turned
from edge.cameras.hdr import ToneMap
from edge.images import Image

# The same everywhere: each thread reads one frame further ahead, which bears on what is left out.
_THREADS = 8


class Decoder:
    """Stands in for cv2.VideoCapture.

    It decodes one frame in `longest_gap`, the last, and all that others are predicted from.
    """

    def __init__(self, path: Path, transfer: int | None, opencv: cv2.VideoCapture) -> None:
        self.longest_gap = 1
        self.left_out = 0  # after the frame that was grabbed
        self.damaged = 0  # so far. They are left out too
        self._facts = {name: opencv.get(name) for name in (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT)}
        self._container = av.open(str(path.resolve()), metadata_errors="replace")
        self._stream = self._container.streams.video[0]
        self._stream.thread_type, self._stream.thread_count = "AUTO", _THREADS
        self._tick_s, self._first_tick = float(self._stream.time_base or 0), self._stream.start_time or 0
        self._reformatter, self._tone_map = VideoReformatter(), ToneMap(transfer) if transfer else None
        self._frame: av.VideoFrame | None = None
        self._start(0.0)

    def _start(self, from_s: float) -> None:
        self._coming: list[int] = []  # the timestamps of what the decoder has been given
        self._given_up: set[int] = set()  # after damage, some come late after all
        frames = (
            each
            for each in self._decode()
            if each.pts not in self._given_up and (not from_s or self._elapsed_s(each.pts) >= from_s)
        )
        self._pairs = pairwise(chain(frames, [None]))

    def _elapsed_s(self, pts: int | None) -> float:
        return ((pts or 0) - self._first_tick) * self._tick_s

    def _decode(self) -> Iterator[av.VideoFrame]:
        fps = self._facts[cv2.CAP_PROP_FPS]
        last = round((self._stream.duration or 0) * self._tick_s * fps) - 1
        with suppress(av.FFmpegError):  # the file ends early, which the count of frames shows
            for packet in self._container.demux(self._stream):
                if packet.is_corrupt:  # cut short. Its error would take the frames before it along
                    continue
                number = round(self._elapsed_s(packet.pts) * fps)
                is_spare = number % self.longest_gap and number < last - 1  # a trim may end in mid-frame
                self._stream.codec_context.skip_frame = "NONREF" if is_spare else "DEFAULT"
                if packet.pts is not None and not packet.is_discard:
                    self._coming.append(packet.pts)
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    self.damaged += 1

    def grab(self) -> bool:
        self._frame, following = next(self._pairs, (None, None))
        if self._frame is None:
            return False
        pts = self._frame.pts or 0
        self._facts[cv2.CAP_PROP_POS_MSEC] = self._elapsed_s(pts) * 1000
        self._coming = [each for each in self._coming if each > pts]
        between = [each for each in self._coming if following and each < (following.pts or 0)]
        self._given_up.update(between)
        self.left_out = len(between)
        return True

    def retrieve(self) -> tuple[bool, Image | None]:
        if (frame := self._frame) is None:
            return False, None
        layout = "bgr48le" if self._tone_map else "bgr24"
        pixels = np.ascontiguousarray(self._reformatter.reformat(frame, format=layout).to_ndarray())
        image = self._tone_map(pixels) if self._tone_map else pixels.view(np.uint8)
        return True, turned(image, -frame.rotation % 360 // 90 * 90)

    def get(self, name: int) -> float:
        return self._facts[name]

    def set(self, name: int, number: float) -> bool:
        """Seeks to a frame's number."""
        from_s = max(number - 0.5, 0) / self._facts[cv2.CAP_PROP_FPS]
        self._container.seek(self._first_tick + int(from_s / self._tick_s), stream=self._stream)
        self._start(from_s)
        return name == cv2.CAP_PROP_POS_FRAMES

    def release(self) -> None:
        self._container.close()
