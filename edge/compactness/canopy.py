"""The paper's detector: a colour model proposes clusters, and a bag of words sifts them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from edge.bundles import CanopyRecipe
from edge.compactness.words import ClusterTest
from edge.images import Image, to_long_side
from edge.vision import ColourTable, OnnxModel, disc

CANOPY_FILE = "canopy.onnx"
OPENING_RADIUS_PX = 1  # the paper's 3 px of 6,000 are less than one at the working size
MIN_CANDIDATE_SHARE = 0.016  # of the frame's long side: the side of a square of the candidate's area
MAX_CANDIDATES = 200


def colour_features(pixels: np.ndarray) -> np.ndarray:
    """From n × BGR bytes to n × (R, G, B, L*, a*, b*)."""
    colours = pixels.astype(np.float32)
    return np.hstack([colours[:, ::-1], cv2.cvtColor(colours[None] / 255, cv2.COLOR_BGR2Lab)[0]])


@lru_cache(maxsize=1)  # the detector and the gauge share it
def _label_table(graph: bytes) -> ColourTable:
    model = OnnxModel(graph)
    return ColourTable(lambda colours: model(colour_features(colours))[0])


class CanopyClasses:
    """The logistic model, as a table of all colours."""

    def __init__(self, names: list[str], graph: bytes) -> None:
        self.names = names
        self._table = _label_table(graph)

    def __call__(self, image: Image) -> np.ndarray:
        """Each pixel's place in `names`."""
        return self._table(image)

    def masks(self, image: Image, *names: str) -> list[np.ndarray]:
        """A class that was not clicked has an empty mask."""
        labels = self(image)
        return [
            (labels == (self.names.index(each) if each in self.names else -1)).view(np.uint8)
            for each in names
        ]


@dataclass(frozen=True)
class Candidate:
    window: tuple[slice, slice]  # at the working size, like `mask`
    mask: np.ndarray
    pixels: Image  # at full size


def find_candidates(image: Image, grape: np.ndarray) -> Iterator[Candidate]:
    """The pieces of the grape mask that survive an opening, largest first."""
    opened = cv2.morphologyEx(grape, cv2.MORPH_OPEN, disc(OPENING_RADIUS_PX))
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(opened)
    zoom = max(image.shape[:2]) / max(grape.shape)
    for number in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:MAX_CANDIDATES]:
        x, y, width, height, area = stats[number]
        if area < (MIN_CANDIDATE_SHARE * max(grape.shape)) ** 2:
            return
        window = np.s_[y : y + height, x : x + width]
        x0, y0, x1, y1 = (int(edge * zoom) for edge in (x, y, x + width, y + height))
        yield Candidate(window, (pieces[window] == number).view(np.uint8), image[y0 : y1 + 1, x0 : x1 + 1])


class Canopy:
    def __init__(self, recipe: CanopyRecipe, file: Callable[[str], bytes]) -> None:
        self._long_side = recipe.long_side
        self._classes = CanopyClasses(recipe.classes, file(CANOPY_FILE))
        self._test = ClusterTest.stored(file)

    def __call__(self, image: Image) -> np.ndarray:
        """From a frame to a map of fruit margins: each candidate's pixels have its SVM margin."""
        (grape,) = self._classes.masks(to_long_side(image, self._long_side), "grape")
        margins = np.full(grape.shape, -4, np.float32)
        for candidate in find_candidates(image, grape):
            margins[candidate.window][candidate.mask > 0] = self._test.margin(
                candidate.pixels, candidate.mask
            )
        return margins
