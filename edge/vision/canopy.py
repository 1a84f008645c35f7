"""The compactness paper's detector.

Logistic regression on colour proposes candidates, and an SVM on a bag of visual words keeps the clusters.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from edge.bundles import CanopyRecipe, from_npy
from edge.images import Image, resize_labels, shrink, to_long_side
from edge.vision.berry_input import log_pixels, working_window
from edge.vision.morphology import disc
from edge.vision.runtime import OnnxModel, onnx_margins
from edge.vision.table import ColourTable

CANOPY_FILE = "canopy.onnx"
OPENING_RADIUS_PX = 1  # the paper's 3 px of 6,000 are less than one at the working size
MIN_CANDIDATE_SHARE = 0.016  # of the frame's long side: the side of a square of the candidate's area
MAX_CANDIDATES = 200

DESCRIBER_FILE, WORDS_FILE, CLUSTER_FILE = "describer.onnx", "words.npy", "cluster.onnx"
WORKING_SIDE_PX = 96  # of the square that has the candidate's area
MAX_ZOOM = 2.0
GRID_PX, WINDOW_PX = 4, 13
NEW_VINEYARD_MARGIN = 0.4  # clusters score lower there than where the SVM learnt


def rgb_lab_features(pixels: np.ndarray) -> np.ndarray:
    """From n × BGR bytes to n × (R, G, B, L*, a*, b*)."""
    colours = pixels.astype(np.float32)
    return np.hstack([colours[:, ::-1], cv2.cvtColor(colours[None] / 255, cv2.COLOR_BGR2Lab)[0]])


@lru_cache(maxsize=1)  # the detector and the gauge share it
def _label_table(graph: bytes) -> ColourTable:
    model = OnnxModel(graph)
    return ColourTable(lambda colours: model(rgb_lab_features(colours))[0])


class CanopyClasses:
    """The logistic regression on colour, evaluated into a look-up table of all colours."""

    def __init__(self, names: list[str], graph: bytes) -> None:
        self.names = names
        self._table = _label_table(graph)

    def __call__(self, image: Image) -> np.ndarray:
        """Each pixel's class, as an index into `names`."""
        return self._table(image)

    def masks(self, image: Image, *names: str) -> list[np.ndarray]:
        """A mask for each named class. That of a class which was not clicked is empty."""
        labels = self(image)
        return [
            (labels == (self.names.index(each) if each in self.names else -1)).view(np.uint8)
            for each in names
        ]


@dataclass(frozen=True)
class ClusterCandidate:
    """A connected component of grape-coloured pixels."""

    window: tuple[slice, slice]  # at the working size, like `mask`
    mask: np.ndarray
    pixels: Image  # at full size


def find_candidates(image: Image, grape: np.ndarray) -> Iterator[ClusterCandidate]:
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
        yield ClusterCandidate(
            window, (pieces[window] == number).view(np.uint8), image[y0 : y1 + 1, x0 : x1 + 1]
        )


class CanopyCascade:
    """The two stages together: colour candidates, then the cluster classifier."""

    def __init__(self, recipe: CanopyRecipe, file: Callable[[str], bytes]) -> None:
        self._long_side = recipe.long_side
        self._classes = CanopyClasses(recipe.classes, file(CANOPY_FILE))
        self._test = ClusterClassifier.stored(file)

    def __call__(self, image: Image) -> np.ndarray:
        """From a frame to a map of fruit margins: each candidate's pixels have its SVM margin."""
        (grape,) = self._classes.masks(to_long_side(image, self._long_side), "grape")
        margins = np.full(grape.shape, -4, np.float32)
        for candidate in find_candidates(image, grape):
            margins[candidate.window][candidate.mask > 0] = self._test.margin(
                candidate.pixels, candidate.mask
            )
        return margins


class DenseDescriptor:
    """Local descriptors in place of SURF: the berry network's mean response around each grid point."""

    def __init__(self, graph: bytes) -> None:
        self._net = OnnxModel(graph)

    def __call__(self, pixels: Image, mask: np.ndarray) -> np.ndarray:
        pixels, mask = at_working_size(pixels, mask)
        ((berry, stalk, leaf, centres),), *_ = self._net(log_pixels(pixels, mask)[None])
        bumps = _chance(centres)
        planes = np.dstack([_chance(berry - np.maximum(np.maximum(stalk, leaf), 0)), 4 * bumps, 9 * bumps**2])
        means = cv2.blur(planes, (WINDOW_PX, WINDOW_PX))[::GRID_PX, ::GRID_PX]
        return np.sqrt(np.abs(means[mask[::GRID_PX, ::GRID_PX] > 0]))


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2


def at_working_size(pixels: Image, mask: np.ndarray) -> tuple[Image, np.ndarray]:
    """A candidate's pixels and mask, scaled to a fixed area."""
    zoom = min(MAX_ZOOM, WORKING_SIDE_PX / math.sqrt(mask.mean() * pixels.shape[0] * pixels.shape[1]))
    size, window = working_window(pixels, zoom)
    return shrink(pixels, size)[window], resize_labels(mask, size)[window]


def bag_of_words(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The histogram of nearest visual words, as square roots of shares (Hellinger normalisation)."""
    nearest = (np.sum(words**2, axis=1) - 2 * descriptors @ words.T).argmin(axis=1)
    return np.sqrt(np.bincount(nearest, minlength=len(words)) / max(len(nearest), 1))


class ClusterClassifier:
    """Cluster or not: an SVM on a candidate's bag of visual words."""

    def __init__(
        self, describe: Callable[[Image, np.ndarray], np.ndarray], file: Callable[[str], bytes]
    ) -> None:
        self._describe = describe
        self._words = from_npy(file(WORDS_FILE))
        self._margins = onnx_margins(file(CLUSTER_FILE))

    @classmethod
    def stored(cls, file: Callable[[str], bytes]) -> "ClusterClassifier":
        return cls(DenseDescriptor(file(DESCRIBER_FILE)), file)

    def margin(self, pixels: Image, mask: np.ndarray) -> float:
        """The SVM's margin, positive for a cluster or a part of one."""
        bag = bag_of_words(self._describe(pixels, mask), self._words)
        return float(self._margins(bag[None])[0]) + NEW_VINEYARD_MARGIN
