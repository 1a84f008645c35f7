"""How brightly a photo with no chart was exposed, metered on the tray and on the fruit's gloss.

The surface reflects the gloss, whatever pigment lies under it. A pale tray meters more closely, but a tray
can be dark, or hidden by the heap.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

# The usual levels on the plates that the shipped colours were learnt from.
TRAY_LEVEL, GLOSS_LEVEL = 170, 68
TRAY_PERCENTILE = 25  # the shaded side of a tray is the last to clip
GLOSS_PERCENTILE = 97  # of one fruit's skin
BODY_SHARE = 0.8  # of the skin's own shade, taken off its highlight; all would leave matt fruit no light
PALEST_BLOOM_LEVEL = 120
TRAY_WEIGHT = 0.75
DARK_TRAY_STOPS = 1.2  # a tray that reads this far under the gloss is as likely dark as dimly lit
CLIPPED_LEVEL = 250
MAX_STOPS = 2.5

BLACK_PERCENTILE = 25
LIFTED_LEVELS = 17, 34  # black skin is usually under the first, and has bloom if it is over the second
MAX_GAMMA = 1.5  # which takes the second back to the usual 15
TRUSTED_BLACK_SHARE = 0.2  # a few grey things in a green heap may be no olives at all
MAX_BLACK_SATURATION, NOISE_LEVELS = 0.35, 3


@dataclass(frozen=True)
class Exposure:
    """How a photo's tones differ from the usual. Calling it takes that out of sRGB bytes, with BGR last."""

    stops: float = 0.0  # of light
    gamma: float = 1.0  # over 1, it lowers shadows that the camera lifted, and keeps their hue

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        levels = _to_srgb(_to_linear(np.arange(256)) / 2**self.stops)
        gains = np.minimum(levels / TRAY_LEVEL, 1) ** (self.gamma - 1)
        brightest = _planes(colours).max(axis=0)
        toned = cv2.LUT(colours, levels.astype(np.float32))
        toned *= gains.astype(np.float32).take(brightest)[..., None]
        return np.asarray(cv2.convertScaleAbs(toned))


def meter(skins: np.ndarray, tray: np.ndarray) -> Exposure:
    """`skins` is fruit × points × BGR, and `tray` is points × BGR from just outside the fruit."""
    body, highlight = _to_linear(np.percentile(_planes(skins).min(axis=0), (50, GLOSS_PERCENTILE), axis=1))
    stops = _stops(np.median(highlight - BODY_SHARE * body), GLOSS_LEVEL)
    if len(tray):
        # In its brightest channel, a yellow or red crate is nearly as pale as a white plate.
        level = np.percentile(_planes(tray).max(axis=0), TRAY_PERCENTILE)
        gap = _stops(_to_linear(level), TRAY_LEVEL) - stops
        if level >= CLIPPED_LEVEL:
            gap = max(gap, 0)
        stops += TRAY_WEIGHT * gap / (1 + (min(gap, 0) / DARK_TRAY_STOPS) ** 6)
    # Bloom hides the gloss, and on a dark tray that would pass for dim light.
    stops = max(stops, _stops(np.median(body), PALEST_BLOOM_LEVEL))
    stops = float(np.clip(stops, -MAX_STOPS, MAX_STOPS))
    return Exposure(stops, _gamma(Exposure(stops)(np.median(skins, axis=1).astype(np.uint8))))


def _gamma(colours: np.ndarray) -> float:
    """Phones lift shadows and leave the tray alone. The darkest olives of little hue show how far."""
    blacks = colours[np.ptp(colours, axis=1) <= MAX_BLACK_SATURATION * colours.max(axis=1) + NOISE_LEVELS]
    if not len(blacks):
        return 1.0
    level = np.percentile(blacks[:, 1], BLACK_PERCENTILE)  # in green, where no pigment adds to it
    gamma = np.interp(level, LIFTED_LEVELS, (1, MAX_GAMMA))
    return float(np.interp(len(blacks) / len(colours), (0, TRUSTED_BLACK_SHARE), (1, gamma)))


def _planes(colours: np.ndarray) -> np.ndarray:
    """Blue, green and red apart. NumPy is many times slower across a last axis of three."""
    return np.ascontiguousarray(np.moveaxis(colours, -1, 0))


def _stops(linear: ArrayLike, usual_level: float) -> float:
    return float(np.log2(np.maximum(linear, _to_linear(1)) / _to_linear(usual_level)))


def _to_linear(levels: ArrayLike) -> np.ndarray:
    shares = np.divide(levels, 255)
    return np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)


def _to_srgb(linear: np.ndarray) -> np.ndarray:
    return 255 * np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
