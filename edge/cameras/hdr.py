"""Decodes HDR video to the standard colour that the models learnt from, as ITU-R BT.2408 maps it."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from edge.cameras.camera import turned
from edge.images import Image
from firmware_bridge.recordings import HLG

_WHITE_NITS, _HLG_PEAK_NITS = 203.0, 1000.0
_KNEE = 0.8  # of white. Brighter light is squeezed into what is left
_STEPS = 2**16 - 1
_HEADROOM = 4.0  # light is held in 16 bits, up to this many times white
_BT2020_TO_BT709 = np.array(  # for blue, green and red
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)


def _light_table(transfer: int) -> np.ndarray:
    """From each signal to its light on a reference display, by ITU-R BT.2100."""
    signal = np.linspace(0, 1, _STEPS + 1)
    if transfer == HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _HLG_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2
    else:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (
            1 / 0.1593017578
        )
    return np.minimum(nits / _WHITE_NITS / _HEADROOM, 1).astype(np.float32) * _STEPS


def _signal_table() -> np.ndarray:
    light = np.linspace(0, _HEADROOM, _STEPS + 1)
    squeezed = np.where(light < _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
    return np.rint(255 * squeezed ** (1 / 2.4)).astype(np.uint8)


class HdrCapture:
    """Stands in for cv2.VideoCapture. OpenCV's own conversion is pale and slow."""

    def __init__(self, path: Path, transfer: int, opencv: cv2.VideoCapture) -> None:
        self._facts = {name: opencv.get(name) for name in (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT)}
        self._container = av.open(str(path.resolve()), metadata_errors="replace")
        self._stream = self._container.streams.video[0]
        self._stream.thread_type = "AUTO"
        self._tick_s, self._first_tick = float(self._stream.time_base or 0), self._stream.start_time or 0
        self._light, self._signal = np.rint(_light_table(transfer)).astype(np.uint16), _signal_table()
        self._frames = self._decode(0.0)
        self._frame: av.VideoFrame | None = None

    def _decode(self, from_s: float) -> Iterator[av.VideoFrame | None]:
        for packet in self._container.demux(self._stream):
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                yield None
                continue
            for frame in frames:
                elapsed_s = ((frame.pts or 0) - self._first_tick) * self._tick_s
                self._facts[cv2.CAP_PROP_POS_MSEC] = elapsed_s * 1000
                if not from_s or elapsed_s >= from_s:
                    yield frame

    def grab(self) -> bool:
        try:
            self._frame = next(self._frames, None)
        except av.FFmpegError:
            self._frame = None
        return self._frame is not None

    def retrieve(self) -> tuple[bool, Image | None]:
        if (frame := self._frame) is None:
            return False, None
        light = cv2.transform(self._light.take(frame.to_ndarray(format="bgr48le")), _BT2020_TO_BT709)
        return True, turned(self._signal.take(np.asarray(light, np.uint16)), -frame.rotation % 360 // 90 * 90)

    def get(self, name: int) -> float:
        return self._facts[name]

    def set(self, name: int, number: float) -> bool:
        """Seeks to a frame's number."""
        from_s = max(number - 0.5, 0) / self._facts[cv2.CAP_PROP_FPS]
        self._container.seek(self._first_tick + int(from_s / self._tick_s), stream=self._stream)
        self._frames = self._decode(from_s)
        return name == cv2.CAP_PROP_POS_FRAMES

    def release(self) -> None:
        self._container.close()
