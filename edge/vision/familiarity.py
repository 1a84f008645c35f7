"""Novelty detection: whether a frame's descriptor lies near that of any training photo."""

import cv2
import numpy as np

from edge.images import Image

SCENES_FILE = "scenes.npy"
TEACH_ADVICE = (
    "The model has not been taught a scene like this one, so its results are unreliable, and finding nothing "
    "does not mean that there is no fruit. Draw boxes around the bunches in about five of these frames, "
    "then run: rowscout train DATA --from MODEL --out MINE"
)
SAMPLES_A_SIDE = 64


class KnownScenes:
    """The training photos' descriptors. Each row is a radius, then the descriptor at its centre."""

    def __init__(self, rows: np.ndarray) -> None:
        self._reach, self._scenes = rows[:, 0].astype(np.float32), rows[:, 1:].astype(np.float32)

    def include(self, scene: np.ndarray) -> bool:
        """Whether `scene` lies within the radius of any of them."""
        offsets = self._scenes - scene
        return bool((np.einsum("ij,ij->i", offsets, offsets) <= self._reach**2).any())


def describe_colours(image: Image) -> np.ndarray:
    """A colour histogram of the frame, as square roots so that large plain areas do not dominate."""
    sample = cv2.resize(image, (SAMPLES_A_SIDE, SAMPLES_A_SIDE), interpolation=cv2.INTER_NEAREST)
    blue, green, red = cv2.split(np.log(sample + np.float32(12)))
    planes = [(blue + green + red) / 3, np.clip(red - green, -0.7, 0.69), np.clip(blue - green, -1.5, 0.69)]
    counts = cv2.calcHist(planes, [0, 1, 2], None, [3, 8, 8], [2.4, 5.6, -0.7, 0.7, -1.5, 0.7]).ravel()
    return np.sqrt(counts / green.size)
