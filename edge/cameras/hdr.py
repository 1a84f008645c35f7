"""From HDR to the standard colour that the models learnt from, as ITU-R BT.2408 maps it."""

import cv2
import numpy as np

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


class ToneMap:
    """OpenCV's own conversion is pale and slow."""

    def __init__(self, transfer: int) -> None:
        self._light, self._signal = np.rint(_light_table(transfer)).astype(np.uint16), _signal_table()

    def __call__(self, signal: np.ndarray) -> Image:
        """`signal` is BGR in 16 bits."""
        light = cv2.transform(self._light.take(signal), _BT2020_TO_BT709)
        return self._signal.take(np.asarray(light, np.uint16))
