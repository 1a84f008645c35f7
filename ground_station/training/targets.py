"""Which pixels are fruit, as far as a photo's mask or boxes tell."""

import cv2
import numpy as np

from edge.images import resize_labels, shrink
from edge.vision.colour_odds import colour_odds
from ground_station.labels import LabelledPhoto

BACKGROUND, FRUIT, UNKNOWN = 0, 1, 2
FRUIT_ODDS = 4.0  # how many times commoner a colour must be inside the boxes than outside
BACKGROUND_ODDS = 0.7


def pixel_targets(photo: LabelledPhoto, size: tuple[int, int], *, use_colour: bool = True) -> np.ndarray:
    """A map of BACKGROUND, FRUIT and UNKNOWN. A box holds leaves too, so colour decides within it."""
    if photo.mask is not None:
        return resize_labels((photo.mask > 0).astype(np.uint8), size)
    assert photo.boxes is not None
    boxed, central = np.zeros((2, size[1], size[0]), np.uint8)
    scale = np.tile(np.divide(size, photo.image.shape[1::-1]), 2)
    for x0, y0, x1, y1 in np.rint(photo.boxes * scale).astype(int).tolist():
        boxed[y0:y1, x0:x1] = 1
        cv2.ellipse(central, (((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2), (x1 - x0, y1 - y0), 0), 1, -1)
    targets = boxed * np.uint8(UNKNOWN)
    if use_colour and (central & boxed).any():
        odds = colour_odds(cv2.blur(shrink(photo.image, size), (3, 3)), boxed > 0, boxed == 0)
        fruit_odds = min(FRUIT_ODDS, float(np.median(odds[central > 0])))
        targets[odds < BACKGROUND_ODDS] = BACKGROUND
        targets[(central & boxed > 0) & (odds >= fruit_odds)] = FRUIT
    return targets
