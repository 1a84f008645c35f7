"""Geometry of boxes given as rows of (x0, y0, x1, y1)."""

from functools import cache

import numpy as np


def box_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area shared by each box of `first` (rows) and each of `second` (columns)."""
    ours, theirs = first.T[:, :, None], np.ascontiguousarray(second.T)[:, None]  # long inner loops are faster
    width, height = np.maximum(np.minimum(ours[2:], theirs[2:]) - np.maximum(ours[:2], theirs[:2]), 0)
    return width * height


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of each box of `first` (rows) with each of `second` (columns)."""
    shared = box_intersections(first, second)
    return shared / np.maximum(box_areas(first)[:, None] + box_areas(second) - shared, 1e-9)


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """The side of the square that has each box's area: what 'bunch size' means throughout."""
    return np.sqrt(box_areas(boxes))


def label_boxes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-zero values of a label map, and the box around each."""
    rows, columns = np.nonzero(labels)
    values, owner = np.unique(labels[rows, columns], return_inverse=True)
    return values, point_boxes(columns, rows, owner, len(values))


def point_boxes(columns: np.ndarray, rows: np.ndarray, owner: np.ndarray, count: int) -> np.ndarray:
    """The box around the pixels of each owner, from 0 to `count` - 1."""
    edges = np.zeros((4, count), columns.dtype)
    edges[:2] = np.iinfo(columns.dtype).max
    for axis, values in enumerate((columns, rows)):
        np.minimum.at(edges[axis], owner, values)
        np.maximum.at(edges[axis + 2], owner, values + 1)
    return edges.T.astype(np.float32)


def share_out(fruit: np.ndarray, boxes: np.ndarray, reach: float = 1) -> np.ndarray:
    """Give each fruit pixel to the box in which it lies nearest the middle, within `reach` of its sides."""
    labels = np.zeros(fruit.shape, np.uint16)
    nearest = fruit * np.float32(reach**2)
    for number, (x0, y0, x1, y1) in enumerate(np.rint(boxes).astype(int).tolist(), 1):
        window = np.s_[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1]  # boxes often clip the outer berries
        height, width = labels[window].shape
        offsets = _squared_offsets(height)[:, None] + _squared_offsets(width)
        labels[window][offsets < nearest[window]] = number
        np.minimum(nearest[window], offsets, out=nearest[window])
    return labels


@cache
def _squared_offsets(length: int) -> np.ndarray:
    return ((np.arange(length, dtype=np.float32) + 0.5) / max(length, 1) - 0.5) ** 2
