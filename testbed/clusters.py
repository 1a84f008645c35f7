"""A simulated cluster in a photo, with its true mask."""

import cv2
import numpy as np

from edge.vision import Detections
from ground_station.simulator import draw_ground

BACKGROUNDS = {
    "soil": (105, 135, 165),
    "foliage": (55, 105, 60),
    "night": (14, 18, 14),
    "board": (225, 225, 220),
}


def photograph(rng, cluster, background, size):
    """The photo, and the cluster as a perfect detector with a coarse mask would give it."""
    colour = np.array(BACKGROUNDS[background], float)
    image = np.full((*size[::-1], 3), colour) if background == "board" else draw_ground(rng, size, 12, colour)
    height, width = cluster.alpha.shape
    x, y = (size[0] - width) // 2, (size[1] - height) // 2
    image, labels = image.astype(np.float32), np.zeros(size[::-1], np.float32)
    window = np.s_[y : y + height, x : x + width]
    image[window] = image[window] * (1 - cluster.alpha[..., None] / 255) + cluster.pixels
    labels[window] = cluster.outline_mask
    image = cv2.GaussianBlur(image, (0, 0), 0.6) + 2 * rng.standard_normal(image.shape, np.float32)
    coarse = (cv2.resize(labels, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA) > 0.5).astype(
        np.uint16
    )
    box = np.array([[x, y, x + width, y + height]], np.float32)
    return np.clip(image, 0, 255).astype(np.uint8), Detections(box, np.ones(1, np.float32), coarse, size)
