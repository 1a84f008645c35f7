"""Instances from a map of fruit margins: each fruit pixel joins the nearest peak of a distance transform."""

from collections.abc import Callable

import cv2
import numpy as np
from msgspec.structs import replace

from edge.bundles import Grouping
from edge.images import Image
from edge.vision.boxes import point_boxes
from edge.vision.detections import Detections
from edge.vision.familiarity import describe_colours

TALLNESS = 1.7  # bunches hang: a neighbour below must be this much farther away than one beside
SPECK_RADIUS = 0.07  # of a typical bunch's size
LEVELS_PER_MARGIN = 40
MAX_BUNCHES = 1000


def find_by_pixels(
    margins_of: Callable[[Image], np.ndarray],
    grouping: Grouping,
    image: Image,
    min_score: float,
    bunch_px: float | None,
) -> tuple[Detections, np.ndarray]:
    """The bunches that a pixel classifier finds, and the frame's colour histogram."""
    if bunch_px:
        grouping = replace(grouping, bunch_share=min(1, bunch_px / max(image.shape[:2])))
    found = group_pixels(margins_of(image), grouping, (image.shape[1], image.shape[0]), min_score)
    return found, describe_colours(image)


def group_pixels(
    margins: np.ndarray, grouping: Grouping, frame_size: tuple[int, int], min_score: float
) -> Detections:
    """Threshold and close the margins, split touching bunches, and score each by margin and area."""
    bunch_px = grouping.bunch_share * max(margins.shape)
    gap = 2 * round(grouping.gap * bunch_px / 2) + 1
    offset = 0.49 - grouping.min_margin * LEVELS_PER_MARGIN  # rounds up, and saturates in the same pass
    levels = cv2.addWeighted(margins, LEVELS_PER_MARGIN, margins, 0, offset, dtype=cv2.CV_8U)
    levels = cv2.morphologyEx(levels, cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8))
    fruit = levels > 0
    rows, columns = np.divmod(np.flatnonzero(fruit), margins.shape[1])
    owner, count = _owners(fruit, rows, columns, bunch_px, grouping.spacing)
    areas = np.bincount(owner, minlength=count + 1)
    sureness = np.bincount(owner, levels[rows, columns] / LEVELS_PER_MARGIN, count + 1) / np.maximum(areas, 1)
    # Specks, and the small bunches of the row behind, rank below whole near bunches.
    scores = np.tanh(0.25 + 1.5 * sureness) * areas / (areas + bunch_px**2 / 4)
    scores[0] = 0
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] >= max(min_score, 1e-6)]
    numbers = np.zeros(count + 1, np.uint16)
    numbers[order] = np.arange(1, len(order) + 1)
    labels = np.zeros(margins.shape, np.uint16)
    labels[rows, columns] = numbers[owner]
    to_frame = [frame_size[0] / margins.shape[1], frame_size[1] / margins.shape[0]] * 2
    boxes = np.minimum(point_boxes(columns, rows, owner, count + 1)[order] * to_frame, frame_size * 2)
    return Detections(boxes.astype(np.float32), scores[order].astype(np.float32), labels, frame_size)


def _owners(
    fruit: np.ndarray, rows: np.ndarray, columns: np.ndarray, bunch_px: float, spacing: float
) -> tuple[np.ndarray, int]:
    """The bunch, from 1, of each fruit pixel (0 for a speck), and the number of bunches."""
    owner = np.zeros(len(rows), np.intp)
    if not len(rows):
        return owner, 0
    rows = rows - rows[0] + 1
    band = np.zeros((rows[-1] + 2, fruit.shape[1] + 2), np.uint8)
    columns = columns + 1
    band[rows, columns] = 1
    patches = cv2.connectedComponents(band, connectivity=4)[1]
    centres = _centres(band, patches, bunch_px, spacing)
    patch = patches[rows, columns]
    by_patch = np.argsort(patch, kind="stable")
    starts = [0, *np.bincount(patch).cumsum().tolist()]
    count = 0
    for number, found in centres.items():
        pixels = by_patch[starts[number] : starts[number + 1]]
        if len(found) == 1:
            owner[pixels] = count + 1
        else:
            x, y, radius = np.array(found, np.float32).T[:, :, None]
            across, down = columns[pixels].astype(np.float32) - x, rows[pixels].astype(np.float32) - y
            distances = cv2.magnitude(across, down / TALLNESS)
            owner[pixels] = count + 1 + (distances - radius).argmin(axis=0)
        count += len(found)
    return owner, count


def _centres(
    solid: np.ndarray, patches: np.ndarray, bunch_px: float, spacing: float
) -> dict[int, list[tuple[float, float, float]]]:
    """Peaks (x, y, half-width) of each component's distance transform, after non-maximum suppression."""
    window = 2 * round(bunch_px / 4) + 1
    depth = cv2.blur(cv2.distanceTransform(solid, cv2.DIST_L2, 3), (3, window))
    highest = cv2.dilate(depth, np.ones((5, 5), np.uint8))
    places = np.flatnonzero((depth >= highest) & (depth > SPECK_RADIUS * bunch_px) & solid.view(bool))
    places = places[np.argsort(-depth.ravel()[places], kind="stable")[:MAX_BUNCHES]]
    centres: dict[int, list[tuple[float, float, float]]] = {}
    for place, patch, radius in zip(
        places.tolist(), patches.take(places).tolist(), depth.take(places).tolist(), strict=True
    ):
        y, x = divmod(place, solid.shape[1])
        wider = centres.setdefault(patch, [])
        if all(
            (x - a) ** 2 + ((y - b) / TALLNESS) ** 2 > max(r, spacing * bunch_px) ** 2 for a, b, r in wider
        ):
            wider.append((x, y, radius))
    return centres
