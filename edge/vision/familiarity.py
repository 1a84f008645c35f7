"""Novelty detection: whether a frame's descriptor lies near that of any training photo."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from edge.images import Image

_Photo = TypeVar("_Photo")

SCENES_FILE = "scenes.npy"
TEACH_ADVICE = (
    "The model has not been taught a scene like this one, so its results are unreliable, and finding nothing "
    "does not mean that there is no fruit. Teach it with: rowscout train FRAMES --out MINE, and then give "
    "--model MINE. If a taught model still says this, box the bunches in five frames with `rowscout label`, "
    "and train on that folder and the frames."
)
SAMPLES_A_SIDE = 64
# In a new vineyard, the frames that pass for familiar are counted no better than the rest.
UNFAMILIAR_SHARE = 0.25  # of a batch or a survey: from it on, all of it is unreliable
FOREIGN_NOVELTY = 1.5  # a photo this far out is from elsewhere, and says nothing of the rest of its batch
JUDGED_PHOTOS = 32


class KnownScenes:
    """The training photos' descriptors. Each row is a radius, then the descriptor at its centre."""

    def __init__(self, rows: np.ndarray) -> None:
        self._reach, self._scenes = rows[:, 0].astype(np.float32), rows[:, 1:].astype(np.float32)

    def novelty(self, scene: np.ndarray) -> float:
        """The least distance of `scene` from any of them, in units of that one's radius."""
        offsets = self._scenes - scene
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return float((distances / np.maximum(self._reach, 1e-6)).min(initial=np.inf))


def judged_sample(photos: Sequence[_Photo]) -> Sequence[_Photo]:
    """The photos, evenly through a batch, by which it is judged."""
    return photos[:: -(-len(photos) // JUDGED_PHOTOS) or 1]


def is_familiar(novelty: float | None, batch: Sequence[float | None]) -> bool | None:
    """The verdict on one photo, given the novelties of its batch's judged sample."""
    if novelty is None:
        return None
    judged = [each > 1 for each in batch if each is not None and each <= FOREIGN_NOVELTY]
    return novelty <= FOREIGN_NOVELTY and sum(judged) < UNFAMILIAR_SHARE * len(judged)


def describe_colours(image: Image) -> np.ndarray:
    """A colour histogram of the frame, as square roots so that large plain areas do not dominate."""
    sample = cv2.resize(image, (SAMPLES_A_SIDE, SAMPLES_A_SIDE), interpolation=cv2.INTER_NEAREST)
    blue, green, red = cv2.split(np.log(sample + np.float32(12)))
    planes = [(blue + green + red) / 3, np.clip(red - green, -0.7, 0.69), np.clip(blue - green, -1.5, 0.69)]
    counts = cv2.calcHist(planes, [0, 1, 2], None, [3, 8, 8], [2.4, 5.6, -0.7, 0.7, -1.5, 0.7]).ravel()
    return np.sqrt(counts / green.size)
