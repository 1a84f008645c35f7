"""A photo's boxes and polygons, and the YOLO text that lists them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from edge.numerals import parse_number
from edge.vision import box_areas
from firmware_bridge.errors import RowscoutError
from ground_station.labels.tables import read_text

SLACK = 0.05  # labelling tools let a box run a little over the edge


@dataclass
class Outlines:
    """One photo's boxes and polygons, in shares of its width and height unless they are `in_px`."""

    source: str
    classes: set[str] = field(default_factory=set)
    boxes: list[list[float]] = field(default_factory=list)
    polygons: list[list[np.ndarray]] = field(default_factory=list)  # the pieces of each outlined bunch
    drawn_on: tuple[int, int] | None = None  # the photo's size, where the format records it
    in_px: bool = False  # of `drawn_on`, or else of the photo

    def add(self, kind: str, pieces: Sequence[np.ndarray], *, outlined: bool = False) -> None:
        """One bunch, by the points that bound it. If `outlined`, each piece is a polygon."""
        points = np.concatenate(pieces)
        if not np.isfinite(points).all():
            raise ValueError("a coordinate is not a number")
        self.classes.add(unicodedata.normalize("NFC", kind).strip().lower())
        self.boxes.append([*points.min(axis=0), *points.max(axis=0)])
        if outlined:
            self.polygons.append(list(pieces))

    def in_pixels(
        self, size: tuple[int, int], full_size: tuple[int, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The boxes, and a mask if every bunch has a polygon, on a photo that was shrunk to `size`."""
        if self.drawn_on:
            check_shape(self.source, self.drawn_on, size)
        unit = (self.drawn_on or full_size or size) if self.in_px else (1, 1)
        once = list(dict.fromkeys(map(tuple, self.boxes)))  # a repeated line is still one bunch
        shares = np.reshape(once, (-1, 4)) / (unit * 2)
        if self.in_px:
            self._check_pixels(shares, unit)
        boxes = (np.clip(shares, 0, 1) * (size * 2)).astype(np.float32)
        mask = None
        if self.polygons and len(self.polygons) == len(self.boxes):
            mask = np.zeros(size[::-1], np.uint16)
            for number, pieces in enumerate(self.polygons, 1):
                corners = [
                    np.rint(np.clip(piece / unit, -1, 2) * size - 0.5).astype(np.int32) for piece in pieces
                ]
                cv2.fillPoly(mask, corners, number)
        return boxes[(box_areas(boxes) > 0) & (boxes[:, 2] > boxes[:, 0])], mask

    def _check_pixels(self, shares: np.ndarray, size: tuple[int, int]) -> None:
        middles = (shares[:, :2] + shares[:, 2:]) / 2
        if len(shares) and (np.max(self.boxes) <= 1 + SLACK or np.abs(middles - 0.5).max() > 0.5 + SLACK):
            raise RowscoutError(
                f"{self.source} has boxes that do not fit a photo of {size[0]}×{size[1]}. "
                "Give them in pixels of the upright photo."
            )


def check_shape(source: str, drawn_on: tuple[int, int], size: tuple[int, int]) -> None:
    if abs(drawn_on[0] * size[1] / (drawn_on[1] * size[0]) - 1) > 0.02:
        raise RowscoutError(
            f"{source} was drawn on {drawn_on[0]}×{drawn_on[1]} pixels, but its photo is {size[0]}×{size[1]} "
            "when turned upright by its EXIF orientation. Label the upright photo."
        )


def read_yolo(path: Path, *, keypoints: bool = False) -> Outlines:
    """One box or polygon a line, which may end in a confidence. With `keypoints`, those follow each box."""
    outlines, lines = Outlines(str(path)), []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        where = f"{path}, line {number}"
        kind, *numbers = (parse_number(word, where, ".,") for word in line.split())
        if len(numbers) < 4 or kind < 0 or not kind.is_integer():
            raise RowscoutError(f"{where}: write 'class cx cy w h', or a class and a polygon's x y pairs.")
        lines.append((where, kind, numbers))
    if not keypoints and _are_poses([numbers for *_, numbers in lines]):
        raise RowscoutError(
            f"{path} looks like boxes with keypoints. Export boxes or polygons, or add the export's "
            "data.yaml, which has kpt_shape."
        )
    for where, kind, numbers in lines:
        pairs = np.reshape(numbers[: 4 if keypoints else len(numbers) // 2 * 2], (-1, 2))
        if pairs.min() < -SLACK or pairs.max() > 1 + SLACK:
            raise RowscoutError(f"{where}: YOLO values run from 0 to 1. Divide pixels by the photo's size.")
        if len(pairs) > 2:
            outlines.add(f"{kind:g}", [pairs], outlined=not _is_turned_box(pairs))
            continue
        corners = pairs[0] + np.outer([-0.5, 0.5], pairs[1])
        if len(numbers) == 5 and np.abs(corners - 0.5).max() > 0.5 + SLACK:
            raise RowscoutError(f"{where}: the box runs off the photo. Put a confidence after 'cx cy w h'.")
        outlines.add(f"{kind:g}", [corners])
    return outlines


def _are_poses(lines: list[list[float]]) -> bool:
    """Whether the lines are boxes with keypoints. A thin polygon may look so, but those vary in length."""
    return len(set(map(len, lines))) == 1 and 2 * sum(map(_has_keypoints, lines)) >= len(lines)


def _has_keypoints(numbers: list[float]) -> bool:
    """Whether a box comes first: read as a polygon, its size would be a corner far from all the rest."""
    middle, size, rest = np.array(numbers[:2]), np.array(numbers[2:4]), numbers[4:]
    if len(rest) >= 3 and len(rest) % 3 == 0 and 2 in rest[2::3]:  # a visible one
        return True
    for step in (2, 3):
        if count := len(rest) // step if len(rest) % step < 2 else 0:
            points = np.reshape(rest[: count * step], (-1, step))[:, :2]
            inside = (np.abs([size, *points[points.any(axis=1)]] - middle) <= 0.6 * size).all(axis=1)
            if not inside[0] and inside[1:].all() and (count > 1 or len(rest) == step):
                return True
    return False


def _is_turned_box(corners: np.ndarray) -> bool:
    """An oriented box bounds a bunch, and does not outline it."""
    return (
        len(corners) == 4
        and np.allclose(corners[0] + corners[2], corners[1] + corners[3], atol=1e-3)
        and np.abs(corners[1] - corners[0]).min() > 1e-3
    )
