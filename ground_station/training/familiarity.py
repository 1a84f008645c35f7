"""The training photos' scene descriptors, against which a detector tells an unfamiliar frame."""

from collections.abc import Callable

import cv2
import numpy as np

from edge.bundles import to_npy
from edge.images import Image
from edge.parallel import in_order
from ground_station.labels import PhotoSet, spread

MAX_PHOTOS_PER_SET = 120
MAX_ALLOWANCE = 1.5


def remember_scenes(sets: list[PhotoSet], describe: Callable[[Image], np.ndarray]) -> bytes:
    """scenes.npy: each photo's descriptor, with a radius from its set's nearest-neighbour distances."""
    rows = []
    for photos in sets:
        pairs = ((photo.image, _altered(photo.image)) for photo in spread(photos, MAX_PHOTOS_PER_SET))
        described = in_order(lambda pair: list(map(describe, pair)), pairs)
        scenes, altered = np.array(list(described)).swapaxes(0, 1)
        # One photo, or several of one spot, say nothing of how a vineyard varies; an altered copy does.
        usual = np.median(np.linalg.norm(scenes - altered, axis=1))
        if len(scenes) > 1:
            nearest = np.sort(np.linalg.norm(scenes[:, None] - scenes, axis=2), axis=1)[:, 1]
            usual = max(usual, np.percentile(nearest, 95))
        allowance = min(1 + 2 / len(scenes) ** 0.5, MAX_ALLOWANCE)  # the fewer the photos, the more they miss
        rows.append(np.column_stack([np.full(len(scenes), allowance * usual), scenes]))
    return to_npy(np.vstack(rows).astype(np.float16))


def _altered(image: Image) -> Image:
    """The photo as if taken from nearer and higher, in less light."""
    height, width = image.shape[:2]
    return np.asarray(
        cv2.convertScaleAbs(image[: max(1, height * 3 // 4), : max(1, width * 3 // 4)], alpha=0.75)
    )
