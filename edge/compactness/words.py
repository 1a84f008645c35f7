"""Cluster or not: a bag of visual words, and an SVM on their counts."""

import io
import math
from collections.abc import Callable

import cv2
import numpy as np

from edge.compactness.maps import log_pixels, working_window
from edge.images import Image, resize_labels, shrink
from edge.vision import OnnxModel, onnx_margins

DESCRIBER_FILE, WORDS_FILE, CLUSTER_FILE = "describer.onnx", "words.npy", "cluster.onnx"
WORKING_SIDE_PX = 96  # of the square that has the candidate's area
MAX_ZOOM = 2.0
GRID_PX, WINDOW_PX = 4, 13
NEW_VINEYARD_MARGIN = 0.4  # clusters score lower there than where the SVM learnt


class Describer:
    """Takes the place of SURF: what the berry network answers around each point of a grid."""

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
    zoom = min(MAX_ZOOM, WORKING_SIDE_PX / math.sqrt(mask.mean() * pixels.shape[0] * pixels.shape[1]))
    size, window = working_window(pixels, zoom)
    return shrink(pixels, size)[window], resize_labels(mask, size)[window]


def bag_of_words(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The root of each word's share, so that neither size nor one common word decides alone."""
    nearest = (np.sum(words**2, axis=1) - 2 * descriptors @ words.T).argmin(axis=1)
    return np.sqrt(np.bincount(nearest, minlength=len(words)) / max(len(nearest), 1))


class ClusterTest:
    def __init__(
        self, describe: Callable[[Image, np.ndarray], np.ndarray], file: Callable[[str], bytes]
    ) -> None:
        self._describe = describe
        self._words = np.load(io.BytesIO(file(WORDS_FILE)))
        self._margins = onnx_margins(file(CLUSTER_FILE))

    @classmethod
    def stored(cls, file: Callable[[str], bytes]) -> "ClusterTest":
        return cls(Describer(file(DESCRIBER_FILE)), file)

    def margin(self, pixels: Image, mask: np.ndarray) -> float:
        """Positive for a cluster, or a part of one."""
        bag = bag_of_words(self._describe(pixels, mask), self._words)
        return float(self._margins(bag[None])[0]) + NEW_VINEYARD_MARGIN
