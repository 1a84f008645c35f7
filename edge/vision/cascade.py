"""The opponent-colour cascade: an SVM on luminance and contrast, then one on hue, saturation and value."""

from functools import partial

import cv2
import numpy as np

from edge.bundles import CascadeRecipe
from edge.images import Image, to_long_side
from edge.vision.runtime import Margins
from edge.vision.table import LookupTable

# The paper's sizes, in pixels of its own photos.
PAPER_LONG_SIDE = 3264
CONTRAST_KERNEL, COLOUR_KERNEL, OPENING_RADIUS = 15, 20, 10

STAGE_FILES = ("contrast.onnx", "colour.onnx")
# The BGR channels whose complements are (luminance, its opponent): yellow and cyan, or cyan and magenta.
OPPONENT_CHANNELS = {"blue": [0, 2], "yellow": [2, 1]}
MAX_CONTRAST = 3.0  # near-white pixels divide by almost nothing, and would swamp every other value
STEPS_PER_MARGIN, ZERO_MARGIN = 40, 127
_MARGIN_OF_BYTE = (np.arange(256, dtype=np.float32) - ZERO_MARGIN) / STEPS_PER_MARGIN


def scaled(paper_px: int, long_side: int) -> int:
    """A size in the paper's pixels, at this working size."""
    return max(1, round(paper_px * long_side / PAPER_LONG_SIDE))


def stage_bytes(image: Image, long_side: int) -> list[np.ndarray]:
    """The shrunken frame under each stage's box filter."""
    small = to_long_side(image, long_side)
    kernels = [scaled(px, long_side) for px in (CONTRAST_KERNEL, COLOUR_KERNEL)]
    blurred = {kernel: cv2.blur(small, (kernel, kernel)) for kernel in set(kernels)}
    return [blurred[kernel] for kernel in kernels]


def contrast_features(pairs: np.ndarray) -> np.ndarray:
    """Luminance and Weber contrast, from n × the two opponent channels."""
    luminance, opponent = (255 - pairs.astype(np.float32)).T
    weber = (opponent - luminance) / np.maximum(luminance, 1)
    return np.column_stack([luminance / 255, np.minimum(weber, MAX_CONTRAST)])


def hsv_features(pixels: np.ndarray) -> np.ndarray:
    """Hue, saturation and value of n × BGR. Hue wraps at red, so it is given as its cosine and sine."""
    hue, saturation, value = cv2.cvtColor(pixels[None].astype(np.float32) / 255, cv2.COLOR_BGR2HSV)[0].T
    return np.column_stack([np.cos(np.radians(hue)), np.sin(np.radians(hue)), saturation, value])


def _margin_bytes(features: Margins, margins: Margins, cells: np.ndarray) -> np.ndarray:
    return np.clip(np.ceil(margins(features(cells)) * STEPS_PER_MARGIN) + ZERO_MARGIN, 0, 254).astype(
        np.uint8
    )


class Cascade:
    """From a frame to a map of fruit margins, with both SVMs as look-up tables."""

    def __init__(self, recipe: CascadeRecipe, first: Margins, second: Margins) -> None:
        self._recipe = recipe
        self._first = LookupTable(partial(_margin_bytes, contrast_features, first), channels=2)
        self._second = LookupTable(partial(_margin_bytes, hsv_features, second), channels=3, bits=7)
        diameter = 2 * scaled(OPENING_RADIUS, recipe.long_side) + 1
        self._disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))

    def stages(self, image: Image) -> tuple[np.ndarray, np.ndarray]:
        """The first stage's survivors, and each pixel's margin after the second stage and the opening."""
        blurred, colours = stage_bytes(image, self._recipe.long_side)
        pairs = cv2.merge(
            [cv2.extractChannel(blurred, each) for each in OPPONENT_CHANNELS[self._recipe.grapes]]
        )
        survivors = self._first(pairs) > ZERO_MARGIN
        places = np.flatnonzero(survivors)
        levels = np.zeros(survivors.shape, np.uint8)
        levels.ravel()[places] = self._second(colours.reshape(-1, 3).take(places, axis=0))
        # Opening the grey levels opens the mask at every threshold at once.
        opened = cv2.morphologyEx(levels, cv2.MORPH_OPEN, self._disc)
        return survivors, np.asarray(cv2.LUT(opened, _MARGIN_OF_BYTE))

    def __call__(self, image: Image) -> np.ndarray:
        return self.stages(image)[1]
