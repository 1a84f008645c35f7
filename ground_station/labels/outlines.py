"""One photo's boxes and polygons, whichever format they came in."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from edge.vision import box_areas
from firmware_bridge.errors import RowscoutError


@dataclass
class Outlines:
    """Coordinates are shares of the photo's width and height."""

    source: str
    classes: set[str] = field(default_factory=set)
    boxes: list[list[float]] = field(default_factory=list)
    polygons: list[list[np.ndarray]] = field(default_factory=list)  # the pieces of each outlined bunch
    drawn_on: tuple[int, int] | None = None  # the photo's size, where the format records it

    def in_pixels(self, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray | None]:
        """The boxes, and a mask if every bunch has a polygon."""
        if self.drawn_on:
            check_shape(self.source, self.drawn_on, size)
        boxes = (np.clip(np.reshape(self.boxes, (-1, 4)), 0, 1) * (size * 2)).astype(np.float32)
        mask = None
        if self.polygons and len(self.polygons) == len(boxes):
            mask = np.zeros(size[::-1], np.uint16)
            for number, pieces in enumerate(self.polygons, 1):
                cv2.fillPoly(mask, [np.rint(piece * size - 0.5).astype(np.int32) for piece in pieces], number)
        return boxes[(box_areas(boxes) > 0) & (boxes[:, 2] > boxes[:, 0])], mask


def check_shape(source: str, drawn_on: tuple[int, int], size: tuple[int, int]) -> None:
    if abs(drawn_on[0] * size[1] / (drawn_on[1] * size[0]) - 1) > 0.02:
        raise RowscoutError(
            f"{source} was drawn on {drawn_on[0]}×{drawn_on[1]} pixels, but its photo is {size[0]}×{size[1]} "
            "when turned upright by its EXIF orientation. Label the upright photo."
        )
