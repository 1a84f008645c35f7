"""Masks as tools save them: a value for each bunch or one for all, with hard, soft or void edges."""

from pathlib import Path

import cv2
import numpy as np

from edge.images import open_photo, resize_labels
from edge.vision import box_areas, label_boxes
from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import check_shape

_VOID_COLOUR = 0xC0E0E0  # Pascal VOC's, blue first
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SOFT_REACH_PX = 15
_LEAST_FILL = 0.08  # of its box, for a bunch that leaves cut into patches


def read_mask(path: Path, size: tuple[int, int]) -> np.ndarray:
    """Zero on background. Each bunch may have its own value."""
    values = _values(path)
    check_shape(str(path), (values.shape[1], values.shape[0]), size)
    return resize_labels(values, size)


def is_blank(path: Path) -> bool:
    return not _values(path).any()


def _values(path: Path) -> np.ndarray:
    photo = open_photo(path)
    if photo.format in ("JPEG", "MPO"):  # compression leaves faint values around every edge
        return _on_black((photo.decode().max(axis=2) > 64).astype(np.uint8), path)
    layers = np.atleast_3d(photo.decode_as(cv2.IMREAD_UNCHANGED))
    if layers.shape[2] == 4 and layers[..., 3].min() == 0:  # painted on a clear layer, perhaps in black
        painted = layers[..., 3:] > layers[..., 3].max() // 2
        layers = layers * painted if (layers[..., :3] * painted).any() else painted.astype(np.uint8)
    layers = layers[..., :3]
    if (layers == layers[..., :1]).all():
        values = np.ascontiguousarray(layers[..., 0])
    else:
        layers = layers if layers.dtype == np.uint8 else (layers >> 8).astype(np.uint8)
        values = layers @ np.array([1 << 16, 1 << 8, 1], np.int32)
    present = np.unique(_on_black(values, path)[values > 0])
    if len(present) < 2:
        return values
    values = _without_void(values, present, path)
    return _hardened(values, layers, path) if _is_soft(values) else values


def _on_black(values: np.ndarray, path: Path) -> np.ndarray:
    frame = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    if frame.all() or np.mean(frame == frame.max()) > 0.9 > np.mean(frame == 0):
        raise RowscoutError(
            f"{path} has a background that is not black. Save the mask with 0 for background."
        )
    return values


def _beside(pixels: np.ndarray) -> np.ndarray:
    return cv2.dilate(pixels.view(np.uint8), _NEIGHBOURS).view(bool)


def _without_void(values: np.ndarray, present: np.ndarray, path: Path) -> np.ndarray:
    """Void, which says "unsure", rings each shape in Pascal VOC and the tools that follow it."""
    if _VOID_COLOUR in present:
        return values * (values != _VOID_COLOUR)
    white = next((each for each in (0xFF, 0xFFFF, 0xFFFFFF) if each == present[-1]), None)
    if white is None:
        return values
    void = values == white
    shapes = (values > 0) & ~void
    if np.count_nonzero(shapes & _beside(values == 0)) < np.count_nonzero(shapes & _beside(void)) / 4:
        return values * ~void
    if present[-2] < 64 and not _is_soft(values):
        raise RowscoutError(
            f"{path} has patches of {white} among small numbers, which may be a bunch or a part that was not "
            "labelled. Give them a bunch's number or 0."
        )
    return values


def _flat(values: np.ndarray) -> np.ndarray:
    """The pixels off the background whose neighbours all have their value."""
    exact = values.astype(np.float32)  # it holds 24 bits
    return (cv2.erode(exact, _NEIGHBOURS) == cv2.dilate(exact, _NEIGHBOURS)) & (values > 0)


def _is_soft(values: np.ndarray) -> bool:
    """Whether the shapes fade out through other values, as after anti-aliasing, blurring or resizing."""
    exact = values.astype(np.float32)
    rim = (values > 0) & _beside(values == 0)
    fading = (values > 0) & (cv2.dilate(exact, _NEIGHBOURS) > exact) & ~_beside(_flat(values))
    return bool(np.count_nonzero(fading) > np.count_nonzero(rim) / 4)


def _hardened(values: np.ndarray, layers: np.ndarray, path: Path) -> np.ndarray:
    """A soft mask, thresholded at half its peak. That is only right where all fruit has one value."""
    level, flat = layers.max(axis=2), _flat(values)
    peak = int(level.max())
    fruit = level > peak / 2
    colours = layers[flat & fruit].astype(float)
    reach = cv2.dilate(fruit.view(np.uint8), np.ones((2 * _SOFT_REACH_PX + 1,) * 2, np.uint8)).view(bool)
    one_value = (
        not len(colours)
        or np.mean(np.abs(colours - np.median(colours, axis=0)).max(axis=1) < peak / 16) > 0.98
    )
    if peak < 64 or not one_value or (flat & ~reach & (level > peak / 32)).any():
        raise RowscoutError(
            f"{path} has soft edges between several values, so its bunches cannot be told apart. "
            "Save it without anti-aliasing, and resize it only by nearest neighbour."
        )
    return fruit.view(np.uint8)


def mask_boxes(mask: np.ndarray, source: object) -> np.ndarray:
    """A box for each value; or for each patch, where the mask has one value for all fruit."""
    boxes = label_boxes(mask)[1]
    if len(boxes) == 1:
        return label_boxes(cv2.connectedComponents((mask > 0).view(np.uint8))[1])[1]
    if (np.unique(mask[mask > 0], return_counts=True)[1] < _LEAST_FILL * box_areas(boxes)).any():
        raise RowscoutError(
            f"{source} has one value on patches that lie far apart, so its values may be classes and not "
            "bunches. Export the bunches alone, with one value for all or one for each."
        )
    return boxes
