"""A chart in the picture, and other light on it."""

import cv2
import numpy as np

from edge.images import Image
from edge.olives import PATCH_CENTRES, REFERENCE, project, rectangle

CARD = (28, 28, 28)
# Gains of linear blue, green and red, as a wrong white balance leaves them.
CASTS = {"neutral": (1, 1, 1), "warm": (0.55, 1, 1.35), "cool": (1.4, 1, 0.7), "green": (0.75, 1.1, 0.75)}


def with_chart(
    image: Image,
    centre: tuple[float, float],
    pitch_px: float,
    turn_deg: float = 0,
    colours: np.ndarray = REFERENCE,
) -> Image:
    """`pitch_px` is the distance from one patch to the next."""
    placing = np.vstack([cv2.getRotationMatrix2D((2.5, 1.5), turn_deg, pitch_px), (0, 0, 1)])
    placing[:2, 2] += np.subtract(centre, (2.5, 1.5))
    outlines = [
        rectangle(-0.8, -0.8, 5.8, 3.8),
        *(rectangle(-0.42, -0.42, 0.42, 0.42) + PATCH_CENTRES[:, None]),
    ]
    image = image.copy()
    for outline, colour in zip(outlines, [CARD, *colours.tolist()], strict=True):
        cv2.fillConvexPoly(image, project(outline, placing).round().astype(np.int32), colour, cv2.LINE_AA)
    return image


def relit(image: Image, gains: tuple[float, ...], stops: float = 0) -> Image:
    """What an sRGB camera would have recorded, with highlights clipped."""
    levels = np.arange(256)[:, None] / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    linear = np.minimum(linear * gains * 2.0**stops, 1)
    levels = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.asarray(cv2.LUT(image, np.rint(levels * 255).astype(np.uint8)[None]))
