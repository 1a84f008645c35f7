"""A photo's boxes and polygons, read from YOLO or COCO label files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import cv2
import msgspec
import numpy as np

from edge.numerals import parse_number
from edge.vision import box_areas
from firmware_bridge.errors import RowscoutError
from ground_station.labels.tables import read_text

SLACK = 0.05  # labelling tools let a box run a little over the edge

Side = Annotated[int, msgspec.Meta(gt=0)]


@dataclass
class Outlines:
    """One photo's boxes and polygons, in shares of its width and height."""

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


def read_yolo(path: Path) -> Outlines:
    """One box or polygon a line."""
    outlines = Outlines(str(path))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        where = f"{path}, line {number}"
        kind, *numbers = (parse_number(word, where) for word in line.split())
        if len(numbers) < 4 or len(numbers) % 2:
            raise RowscoutError(f"{where}: write 'class cx cy w h', or a class and a polygon's x y pairs.")
        if min(numbers) < -SLACK or max(numbers) > 1 + SLACK:
            raise RowscoutError(f"{where}: YOLO values run from 0 to 1. Divide pixels by the photo's size.")
        pairs = np.reshape(numbers, (-1, 2))
        if len(pairs) == 2:
            outlines.boxes.append([*(pairs[0] - pairs[1] / 2), *(pairs[0] + pairs[1] / 2)])
        else:
            outlines.boxes.append([*pairs.min(axis=0), *pairs.max(axis=0)])
            outlines.polygons.append([pairs])
        outlines.classes.add(f"{kind:g}")
    return outlines


class _Photo(msgspec.Struct):
    id: int | str
    file_name: str
    width: Side
    height: Side


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    category_id: int = 0
    segmentation: list[list[float]] | dict | None = None  # a dict is a run-length mask: its box is used


class _Category(msgspec.Struct):
    id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_Photo]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(path: Path) -> dict[str, Outlines]:
    """Each photo's outlines by its name; nothing if the file is some other JSON."""
    text = read_text(path)
    if '"annotations"' not in text:
        return {}
    try:
        coco = msgspec.json.decode(text, type=_Coco, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise RowscoutError(f"{path} is not a valid COCO file: {error}. Export it again.") from error
    names = {category.id: category.name for category in coco.categories}
    outlines = {
        each.id: Outlines(f"{path}: {each.file_name}", drawn_on=(each.width, each.height))
        for each in coco.images
    }
    for annotation in coco.annotations:
        owner = outlines.get(annotation.image_id)
        if owner is None or owner.drawn_on is None:
            raise RowscoutError(
                f"{path} labels image {annotation.image_id}, which it does not list. Export it again."
            )
        x, y, width, height = annotation.bbox
        owner.classes.add(names.get(annotation.category_id, str(annotation.category_id)))
        owner.boxes.append(np.divide([x, y, x + width, y + height], owner.drawn_on * 2).tolist())
        if isinstance(annotation.segmentation, list):
            pieces = [each for each in annotation.segmentation if len(each) >= 6 and len(each) % 2 == 0]
            if pieces:
                owner.polygons.append([np.reshape(each, (-1, 2)) / owner.drawn_on for each in pieces])
    return {each.file_name: outlines[each.id] for each in coco.images}
