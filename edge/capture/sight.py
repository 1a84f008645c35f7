"""Whether a frame shows anything at all, so that a blind camera is never taken for a row without fruit."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from edge.images import Image

Blindness = Literal["dark", "burnt_out", "covered", "blurred"]

MIN_BRIGHTNESS = 32
MAX_BURNT_SHARE = 0.55
MIN_DETAIL = 0.03
MIN_SHARPNESS = 0.27
_SMALL_PX = 320  # long side: a bunch is some 20 px, and a berry 2
_BRIGHT_SHARE = 0.02  # at night, most of a good frame may be black
_BURNT_LEVEL = 250
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # movement smears the picture along one only
_STEPS_PX = (1, 2, 4)
_NOISE_SCATTER = 0.05  # between two measures of the same noise


@dataclass(frozen=True, slots=True)
class Sight:
    blind: Blindness | None
    brightness: int  # the grey level that the brightest 2% of the frame reaches
    burnt_share: float  # of the part that is lit
    detail: float  # the contrast of berries and leaves, as a share of `brightness`
    sharpness: float  # in the worst direction: 0.2 with no fine detail, about 0.4 in focus


def judge(image: Image) -> Sight:
    height, width = image.shape[:2]
    scale = min(_SMALL_PX / max(height, width), 1)
    size = max(round(width * scale), 16), max(round(height * scale), 16)
    # One sample a cell costs the same for any frame size. Its noise cancels out below.
    grey = cv2.cvtColor(cv2.resize(image, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_BGR2GRAY)
    levels = grey[::4, ::4].ravel()
    share_above = np.bincount(levels, minlength=256)[::-1].cumsum() / levels.size
    brightness = 255 - int(share_above.searchsorted(_BRIGHT_SHARE))
    burnt_share = share_above.item(255 - _BURNT_LEVEL) / (share_above.item(255 - MIN_BRIGHTNESS) or 1)
    changes = [_changes(grey, *direction) for direction in _DIRECTIONS]
    pattern = max(four - (1 + _NOISE_SCATTER) * one for one, _, four in changes)
    detail = max(pattern, 0) ** 0.5 / max(brightness, 1)
    sharpness = min(max(two - one, 0) / (four - one) if four > one else 0.0 for one, two, four in changes)
    faults: dict[Blindness, bool] = {
        "dark": brightness < MIN_BRIGHTNESS,
        "burnt_out": burnt_share > MAX_BURNT_SHARE,
        "covered": detail < MIN_DETAIL,
        "blurred": sharpness < MIN_SHARPNESS,
    }
    blind = next((name for name, holds in faults.items() if holds), None)
    return Sight(blind, brightness, burnt_share, detail, sharpness)


def _changes(grey: np.ndarray, down: int, across: int) -> list[float]:
    """Mean squared changes over one, two and four pixels. Sensor noise adds the same to each."""
    margin = _STEPS_PX[-1]
    bottom, right = grey.shape[0] - margin, grey.shape[1] - margin
    here = grey[:bottom:2, margin:right]
    return [
        cv2.norm(here, grey[y : bottom + y : 2, margin + x : right + x], cv2.NORM_L2SQR) / here.size
        for y, x in ((step * down, step * across) for step in _STEPS_PX)
    ]
