"""The training photos' scene descriptors, against which a detector tells an unfamiliar frame."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from edge.bundles import Bundle, from_npy, to_npy
from edge.images import Image
from edge.parallel import in_order
from edge.vision import SCENES_FILE
from ground_station.evaluation import Scores
from ground_station.labels import PhotoSet, spread

MAX_PHOTOS_PER_SET = 120
MAX_ALLOWANCE = 1.5
# A few, varied photos would get a radius that takes in other vineyards.
MAX_OVER_OTHER_SETS, MAX_OVER_PARENT = 1.15, 1.3
MIN_F1, MAX_COUNT_ERROR = 0.4, 0.25  # of a result that may go unmarked


def remember_scenes(
    sets: list[PhotoSet], describe: Callable[[Image], np.ndarray], parent: Bundle | None = None
) -> bytes:
    """scenes.npy: each photo's descriptor, with a radius from its set's nearest-neighbour distances.

    `parent` describes scenes in the same way, so its radii show how far one vineyard reaches.
    """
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
        allowance = min(0.9 + 2 / len(scenes) ** 0.5, MAX_ALLOWANCE)  # fewer photos miss more
        rows.append(np.column_stack([np.full(len(scenes), allowance * usual), scenes]))
    known = np.vstack(rows)
    limit = MAX_OVER_OTHER_SETS * np.median([each[0, 0] for each in rows])
    if parent and len(earlier := from_npy(parent.file(SCENES_FILE))):
        limit = min(limit, MAX_OVER_PARENT * np.median(earlier[:, 0]))
    known[:, 0] = np.minimum(known[:, 0], limit)
    return to_npy(known.astype(np.float16))


def doubt_from_labels(scores: Scores) -> str | None:
    """Why scores against boxes show that training has not helped enough, if they do."""
    if scores.box_f1_iou50 is None or scores.count_error is None:
        return None
    if scores.box_f1_iou50 < MIN_F1:
        return f"its boxes match the labelled ones poorly (F1 {scores.box_f1_iou50:.2f})"
    # A few bunches more or fewer are chance.
    if abs(scores.count_error) > max(MAX_COUNT_ERROR, scores.true_count**-0.5):
        return f"it counts {scores.found_count} bunches where {scores.true_count} are labelled"
    return None


def doubted(bundle: Bundle, reason: str) -> Bundle:
    """The bundle with no scene that it knows, so that every result is marked unreliable."""
    files = bundle.files | {SCENES_FILE: to_npy(from_npy(bundle.file(SCENES_FILE))[:0])}
    return replace(bundle, files=files).with_manifest(
        notes=[f"Its results are marked unreliable, because {reason}."]
    )


def _altered(image: Image) -> Image:
    """The photo as if taken from nearer and higher, in less light."""
    height, width = image.shape[:2]
    return np.asarray(
        cv2.convertScaleAbs(image[: max(1, height * 3 // 4), : max(1, width * 3 // 4)], alpha=0.75)
    )
