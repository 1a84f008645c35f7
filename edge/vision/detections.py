"""What every detector returns for one frame."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge.images import Image, resize_labels
from edge.vision.boxes import share_out

ELLIPSE_CELLS = 320  # along the long side of a label map that is made from boxes
VIEW_MARGIN = 0.2  # of the box on each side: measuring needs some background to tell berries from


@dataclass(frozen=True)
class BunchView:
    """A copy of one bunch's full-resolution pixels, which outlives the frame."""

    pixels: Image
    coarse_mask: NDArray[np.uint8]  # 1 on the bunch; spans `pixels` at the detector's resolution
    neighbours: NDArray[np.uint8] | None = None  # likewise, 1 on other bunches


@dataclass(frozen=True)
class Detections:
    """The bunches in one frame: boxes, scores and a coarse map of instance labels."""

    boxes: NDArray[np.float32]  # n × (x0, y0, x1, y1), in pixels of the frame
    scores: NDArray[np.float32]  # 0 to 1, highest first
    labels: NDArray[np.uint16]  # spans the frame at the detector's resolution: 0, or the bunch's index + 1
    frame_size: tuple[int, int]  # width, height
    familiar: bool | None = None  # False when the model has not been taught such a scene
    novelty: float | None = None  # the scene's distance from those that it was taught; familiar up to 1

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self.scores), 4) or self.labels.ndim != 2:
            raise ValueError("Detections need n × 4 boxes, n scores and a two-dimensional label map.")

    @classmethod
    def from_boxes(cls, boxes: ArrayLike, scores: ArrayLike, frame_size: tuple[int, int]) -> "Detections":
        """For a detector that gives no masks: each bunch is taken to be the ellipse in its box."""
        boxes, scores = np.asarray(boxes, np.float32).reshape(-1, 4), np.asarray(scores, np.float32).ravel()
        if len(boxes) != len(scores) or not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise ValueError("Detections need one score for each box, and boxes as x0, y0, x1, y1.")
        order = np.argsort(-scores, kind="stable")
        boxes = np.clip(boxes[order], 0, np.tile(np.array(frame_size, np.float32), 2))
        cells = np.ceil(np.multiply(frame_size, min(1, ELLIPSE_CELLS / max(frame_size)))).astype(int)
        labels = share_out(np.ones(cells[::-1], bool), boxes * np.tile(cells / frame_size, 2), reach=0.5)
        return cls(boxes, scores[order], labels, frame_size)

    def __len__(self) -> int:
        return len(self.scores)

    def above(self, min_score: float) -> "Detections":
        """Those that score at least `min_score`, highest first."""
        kept = np.argsort(-self.scores, kind="stable")[: np.count_nonzero(self.scores >= min_score)]
        numbers = np.zeros(max(len(self), int(self.labels.max())) + 1, np.uint16)
        numbers[kept + 1] = np.arange(1, len(kept) + 1)
        return replace(self, boxes=self.boxes[kept], scores=self.scores[kept], labels=numbers[self.labels])

    def at_size(self, frame_size: tuple[int, int]) -> "Detections":
        """The same detections, for the picture at another size."""
        scale = np.tile(np.divide(frame_size, self.frame_size), 2).astype(np.float32)
        return replace(self, boxes=self.boxes * scale, frame_size=frame_size)

    def full_labels(self) -> NDArray[np.uint16]:
        """The label map at the frame's size, with the cells' corners rounded off."""
        fruit = cv2.resize((self.labels > 0) * np.uint8(255), self.frame_size) > 127
        spread = np.where(self.labels > 0, self.labels, cv2.dilate(self.labels, np.ones((3, 3), np.uint8)))
        return resize_labels(spread, self.frame_size) * fruit

    def view(self, image: Image, index: int) -> BunchView:
        """A crop of `image` around one bunch, with its mask."""
        x0, y0, x1, y1 = self.boxes[index].tolist()
        cells_x, pixels_x = _span(x0, x1, self.frame_size[0], self.labels.shape[1])
        cells_y, pixels_y = _span(y0, y1, self.frame_size[1], self.labels.shape[0])
        labels = self.labels[cells_y, cells_x]
        own = labels == index + 1
        neighbours = (labels > 0) ^ own
        return BunchView(image[pixels_y, pixels_x].copy(), own.view(np.uint8), neighbours.view(np.uint8))


def _span(low: float, high: float, pixels: int, cells: int) -> tuple[slice, slice]:
    """Cut on the label map's grid, so that the mask and the pixels span the same area."""
    cell, margin = pixels / cells, VIEW_MARGIN * (high - low)
    first, last = max(math.floor((low - margin) / cell), 0), min(math.ceil((high + margin) / cell), cells)
    return slice(first, last), slice(round(first * cell), round(last * cell))
