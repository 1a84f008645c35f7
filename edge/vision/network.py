"""Bunches from the small network: boxes and scores on a grid of 8 pixels, masks on a grid of 4."""

import math
import statistics

import cv2
import numpy as np

from edge.images import Image, shrink
from edge.vision.boxes import box_areas, box_intersections, box_iou, box_sizes, share_out
from edge.vision.detections import Detections
from edge.vision.runtime import OnnxModel

NET_FILE = "net.onnx"
BOX_STRIDE = 8
MASK_STRIDE = 4
COARSEST_STRIDE = 32
USUAL_LONG_SIDE = 640
LONG_SIDE_LIMITS = (160, 1920)
# Bunch sizes in working pixels: the least at which the network does well, and the best range.
LEAST_BUNCH_PX = 30
BEST_BUNCH_PX = (48, 80)
SHARP_SHARE = 2 / 3  # of a camera's resolution; the pixels beyond it add more time than detail
WORTHWHILE_ZOOM = 1.4  # a second look costs a whole pass, so a small change of scale is not worth it
SIZING_SCORE = 0.15  # low, since bunches that are too small for the first look score low in it
SAME_BUNCH_IOU = 0.45
VOTING_IOU = 0.7
MIN_FRUIT_LOGIT = -0.3  # within a found bunch's box, a doubtful pixel is more likely fruit
MAX_CANDIDATES = 3000


def working_long_side(frame_long_side: int, bunch_px: float, usual: float = USUAL_LONG_SIDE) -> float:
    """The size at which to look for bunches of `bunch_px` frame pixels: the usual one, if that will do."""
    per_bunch_px = frame_long_side / bunch_px
    best = min(max(usual, BEST_BUNCH_PX[0] * per_bunch_px), BEST_BUNCH_PX[1] * per_bunch_px)
    useful = min(frame_long_side, max(SHARP_SHARE * frame_long_side, LEAST_BUNCH_PX * per_bunch_px))
    side = min(max(min(best, max(useful, usual)), LONG_SIDE_LIMITS[0]), LONG_SIDE_LIMITS[1])
    return usual if 1 / WORTHWHILE_ZOOM < side / usual < WORTHWHILE_ZOOM else side


class NetworkFinder:
    """Runs the network, and once more at a better scale if its bunches were too small or too large."""

    def __init__(self, model: OnnxModel, first_long_side: int = USUAL_LONG_SIDE) -> None:
        self._first_long_side = first_long_side
        self._model = model

    def __call__(
        self, image: Image, min_score: float, bunch_px: float | None
    ) -> tuple[Detections, np.ndarray]:
        """The bunches, and a description of the scene."""
        frame_long_side = max(image.shape[:2])
        first_side = working_long_side(frame_long_side, bunch_px) if bunch_px else self._first_long_side
        found, scene, seen_px = self._look(image, first_side, min_score)
        if seen_px and not bunch_px:
            better_side = working_long_side(frame_long_side, seen_px, first_side)
            if better_side != first_side:
                found, scene, _ = self._look(image, better_side, min_score)
        return found, scene

    def _look(
        self, image: Image, long_side: float, min_score: float
    ) -> tuple[Detections, np.ndarray, float | None]:
        """The bunches at one scale, the scene, and the bunches' median size in frame pixels."""
        # Stretching by a few percent to fit the network's grid is cheaper than padding.
        steps = long_side / max(image.shape[:2]) / COARSEST_STRIDE
        height, width = (max(1, round(side * steps)) * COARSEST_STRIDE for side in image.shape[:2])
        scores, reaches, fruit, scene = self._model(shrink(image, (width, height))[None])
        found, seen_px = decode_maps(scores, reaches, fruit, min_score, (image.shape[1], image.shape[0]))
        return found, scene, seen_px


def decode_maps(
    scores: np.ndarray,
    reaches: np.ndarray,
    fruit: np.ndarray,
    min_score: float,
    frame_size: tuple[int, int],
    max_nested: float = math.inf,
) -> tuple[Detections, float | None]:
    """The bunches in a head's three maps, and their median size in frame pixels.

    Of two boxes, the worse goes if they share more than `max_nested` of the smaller one.
    """
    size = scores.shape[3] * BOX_STRIDE, scores.shape[2] * BOX_STRIDE
    boxes, scores = _best_boxes(scores[0, 0], reaches[0], min(min_score, SIZING_SCORE), size, max_nested)
    to_frame = np.array([frame_size[0] / size[0], frame_size[1] / size[1]] * 2, np.float32)
    sizes = box_sizes(boxes[scores >= SIZING_SCORE] * to_frame)
    boxes, scores = boxes[scores >= min_score], scores[scores >= min_score]
    labels = share_out(fruit[0, 0] > MIN_FRUIT_LOGIT, boxes / MASK_STRIDE)
    found = Detections(boxes * to_frame, scores, labels, frame_size)
    return found, statistics.median(sizes.tolist()) if len(sizes) else None


def _best_boxes(
    scores: np.ndarray, reaches: np.ndarray, min_score: float, size: tuple[int, int], max_nested: float
) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression with box voting: the weighted mean is steadier than the best proposal."""
    cells = np.flatnonzero(scores >= min_score)
    cells = cells[np.argsort(-scores.ravel()[cells], kind="stable")[:MAX_CANDIDATES]]
    rows, columns = np.divmod(cells, scores.shape[1])
    centres = (np.array([columns, rows], np.float32).T + 0.5) * BOX_STRIDE
    reach = reaches[:, rows, columns].T
    low, high = (
        np.maximum(centres - reach[:, :2], 0),
        np.minimum(centres + reach[:, 2:], np.array(size, np.float32)),
    )
    boxes = np.concatenate([low, high], axis=1)
    weights = scores[rows, columns] * (box_sizes(boxes) >= 1)
    corners_and_sides = np.concatenate([low, high - low], axis=1).tolist()
    kept = np.array(cv2.dnn.NMSBoxes(corners_and_sides, weights, min_score, SAME_BUNCH_IOU), np.intp)
    votes = (box_iou(boxes[kept], boxes) > VOTING_IOU) * weights**2
    boxes = votes @ boxes / votes.sum(axis=1, keepdims=True)
    # Overlap misses a second box around a part of a bunch, or around the bunch and its neighbour.
    areas = box_areas(boxes)
    nested = np.tril(box_intersections(boxes, boxes) > max_nested * np.minimum(areas[:, None], areas), -1)
    return boxes[~nested.any(axis=1)], weights[kept][~nested.any(axis=1)]
