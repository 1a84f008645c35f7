"""Bloom, wrinkles and blemishes, painted on the fruit of a real or a drawn picture."""

import cv2
import numpy as np

from edge.images import Image
from models.rebuild.olives.simulator import grain

# Scab and cork, rot, dried skin and mould.
BLEMISH_COLOURS = np.array([(95, 145, 180), (25, 45, 90), (55, 80, 115), (150, 160, 160), (15, 15, 18)])


def weathered(
    image: Image, owners: np.ndarray, fruit_px: float, bloom: float, rng: np.random.Generator
) -> Image:
    """`owners` is each pixel's fruit, from 1. `bloom`, from 0 to 1, is how much skin the wax covers."""
    owners = np.maximum(owners, 0)
    y, x = np.indices(owners.shape, np.float32) / np.float32(fruit_px)

    def by_fruit(low: float, high: float, share: float = 1) -> np.ndarray:
        """One value for each fruit, or 0 for those outside the share."""
        count = owners.max() + 1
        return (rng.uniform(low, high, count) * (rng.random(count) < share)).astype(np.float32)[owners]

    def pattern(fineness: np.ndarray, stretch: np.ndarray | float = 1) -> np.ndarray:
        """Noise that is turned anew on each fruit, so that it never runs across an outline."""
        angle = by_fruit(0, np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        return grain((x * cos + y * sin) * fineness * stretch, (y * cos - x * sin) * fineness, rng)

    inside = _depth_px(owners)
    skin = np.clip(inside * 30 / fruit_px, 0, 1)
    dome = 1 - rng.uniform(0.15, 0.7) * np.exp(-inside / (rng.uniform(0.04, 0.2) * fruit_px))
    pixels = image.astype(np.float32)

    def coat(colours: np.ndarray, cover: np.ndarray) -> None:
        pixels[:] += (colours * dome[..., None] - pixels) * (cover * skin)[..., None]

    # Wax hides the gloss, and is rubbed off wherever the fruit was touched.
    rubbed = pattern(by_fruit(6, 22)) + by_fruit(0.1, 0.7) * pattern(by_fruit(25, 50))
    wax = np.clip(0.5 + (3 * bloom - 1.5 + by_fruit(-1, 1) - rubbed) * by_fruit(0.2, 1.2), 0, 1)
    grey = rng.uniform(60, 140) * by_fruit(0.65, 1.25) * (1 + 0.08 * pattern(by_fruit(10, 40)))
    tint = np.exp(rng.normal((0.03, 0, -0.01), 0.03)).astype(np.float32)
    coat(grey[..., None] * tint, wax * by_fruit(0.55, 1, min(1, 3 * bloom)))

    # Creases are dark, and the ridges between them catch the light.
    folds, depth = pattern(by_fruit(18, 50), by_fruit(0.3, 1)), by_fruit(0.3, 0.9, rng.uniform(0, 0.8)) * skin
    pixels *= (1 - depth * np.exp(-((folds / by_fruit(0.25, 0.6)) ** 2)))[..., None]
    pixels += (depth * by_fruit(0, 70, 0.5) * np.clip(folds - 0.9, 0, 1))[..., None]

    marks = pattern(by_fruit(5, 16)) + 0.4 * pattern(by_fruit(25, 50)) - by_fruit(0.1, 1.6)
    colours = BLEMISH_COLOURS[by_fruit(0, len(BLEMISH_COLOURS) - 0.01).astype(int)]
    shade = by_fruit(0.7, 1.2) * (1 + 0.12 * folds)
    coat(colours * shade[..., None], np.clip(3 * marks, 0, 1) * by_fruit(0.6, 1, rng.uniform(0, 0.4)))
    return pixels.clip(0, 255).astype(np.uint8)


def _depth_px(owners: np.ndarray) -> np.ndarray:
    """How far each pixel lies inside its fruit's outline."""
    edges = cv2.morphologyEx(owners.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return (cv2.distanceTransform((edges == 0).astype(np.uint8), cv2.DIST_L2, 3) + 0.7) * (owners > 0)
