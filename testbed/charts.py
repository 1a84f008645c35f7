"""A drawn ColorChecker, colour casts, and the error of a colour correction."""

import cv2
import numpy as np

from edge.images import Image
from edge.olives.chart_grid import PATCH_CENTRES, REFERENCE, project, rectangle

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


def to_lab(colours):
    return cv2.cvtColor((np.clip(colours, 0, 255) / 255).astype(np.float32)[None], cv2.COLOR_BGR2Lab)[0]


def delta_e_2000(first, second):
    """CIEDE2000 between rows of L*a*b*."""
    (l1, a1, b1), (l2, a2, b2) = np.transpose(first), np.transpose(second)

    def vividness(chroma):
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    stretch = 1.5 - vividness((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    z1, z2 = a1 * stretch + 1j * b1, a2 * stretch + 1j * b2
    turn = np.angle(z2 * z1.conj())
    hue = np.degrees(np.angle(z1) + turn / 2) % 360
    lightness, chroma = (l1 + l2) / 2 - 50, (abs(z1) + abs(z2)) / 2
    waves = [(-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.2, 4, -63)]
    hue_weight = 1 + sum(size * np.cos(np.radians(times * hue + phase)) for size, times, phase in waves)
    dl = (l2 - l1) / (1 + 0.015 * lightness**2 / np.sqrt(20 + lightness**2))
    dc = (abs(z2) - abs(z1)) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(abs(z1 * z2)) * np.sin(turn / 2) / (1 + 0.015 * chroma * hue_weight)
    rotation = -2 * vividness(chroma) * np.sin(np.radians(60 * np.exp(-(((hue - 275) / 25) ** 2))))
    return np.sqrt(dl**2 + dc**2 + dh**2 + rotation * dc * dh)


def left_out_error(chart, fit):
    """Every patch is scored, also those that the calibration would not use."""
    predicted = []
    for patch in range(24):
        others = chart.good & (np.arange(24) != patch)
        predicted.append(fit(chart.colours[others], REFERENCE[others])(chart.colours[patch]))
    return float(delta_e_2000(to_lab(np.array(predicted)), to_lab(REFERENCE)).mean())
