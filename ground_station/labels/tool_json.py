"""Readers of the JSON that labelling tools export: COCO, LabelMe and Label Studio."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import numpy as np

from edge.images import PHOTO_SUFFIXES
from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import Outlines
from ground_station.labels.tool_shapes import (
    CIRCLE,
    ListedPhotos,
    add_grouped,
    box_corners,
    empty_outlines,
    turned_points,
    unread_shape,
)


class _CocoPhoto(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoAnnotation(msgspec.Struct):
    image_id: int | str
    bbox: list[float] | None = None
    category_id: int | str = 0
    segmentation: list[list[float] | float] | dict | None = None  # of a run-length dict, only the box is used
    attributes: Any = None
    caption: str | None = None


class _CocoCategory(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    images: list[_CocoPhoto]
    annotations: list[_CocoAnnotation]
    categories: list[_CocoCategory] = []


def read_coco(text: str, path: Path) -> ListedPhotos:
    coco = msgspec.json.decode(text, type=_Coco, strict=False)
    names = {str(category.id): category.name for category in coco.categories}
    photos = {
        str(each.id): empty_outlines(f"{path}: {each.file_name}", each.width, each.height)
        for each in coco.images
    }
    if len(photos) < len(coco.images) or len(names) < len(
        {(str(each.id), each.name) for each in coco.categories}
    ):
        raise ValueError("two images or two categories have one id, as after joining files by hand")
    for annotation in coco.annotations:
        if (owner := photos.get(str(annotation.image_id))) is None:
            raise ValueError(f"it labels image {annotation.image_id}, which it does not list")
        if annotation.caption is None:
            _add_coco(owner, names.get(str(annotation.category_id), str(annotation.category_id)), annotation)
    for each in coco.images:
        yield each.file_name, outlines if (outlines := photos[str(each.id)]).boxes else None


def _add_coco(outlines: Outlines, kind: str, annotation: _CocoAnnotation) -> None:
    given: list[Any] = annotation.segmentation if isinstance(annotation.segmentation, list) else []
    lists = given if all(isinstance(each, list) for each in given) else [given]
    pieces = [np.reshape(each, (-1, 2)) for each in lists if len(each) >= 6 and len(each) % 2 == 0]
    if annotation.bbox and any(annotation.bbox):
        if len(annotation.bbox) != 4:
            raise ValueError("a bbox is not x, y, width and height")
        x, y, width, height = annotation.bbox
        degrees = annotation.attributes.get("rotation") if isinstance(annotation.attributes, dict) else 0
        outlines.add(kind, [box_corners(x, y, x + width, y + height, 0 if pieces else degrees)])
        outlines.polygons += [pieces] * bool(pieces)
    elif pieces:
        outlines.add(kind, pieces, outlined=True)
    else:
        raise ValueError("an annotation has no bbox and no polygon")


def read_labelme(text: str, path: Path) -> ListedPhotos:
    """The photo is found by the file's own name, since `imagePath` goes stale when files are renamed."""
    record = msgspec.json.decode(text)
    outlines, shapes = empty_outlines(str(path), record.get("imageWidth"), record.get("imageHeight")), []
    for shape in record["shapes"]:
        kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
        if kind == "circle":
            points = points[0] + CIRCLE * math.dist(*points)
        elif kind not in ("polygon", "rectangle", "mask", "oriented_rectangle", "rotation"):
            raise unread_shape(str(path), kind)
        shapes.append((str(shape["label"]), shape.get("group_id"), points, kind in ("polygon", "circle")))
    add_grouped(outlines, shapes)
    yield path.stem, outlines


def read_label_studio(text: str, path: Path) -> ListedPhotos:
    """Reads the exports JSON and JSON-MIN. A model's predictions in them are ignored."""
    tasks = msgspec.json.decode(text)
    for task in tasks if isinstance(tasks, list) else [tasks]:
        name = _studio_name(task.get("data", task))
        if "data" not in task:
            regions = [
                {"value": each, **each}
                for values in task.values()
                if isinstance(values, list)
                for each in values
                if isinstance(each, dict)
            ]
            yield name, _studio_outlines(f"{path}: {name}", regions) if regions else None
            continue
        done = [
            each
            for each in task.get("annotations", task.get("completions", []))
            if not each.get("was_cancelled")
        ]
        done = [each for each in done if each.get("ground_truth")] or done
        if len(done) > 1:
            raise RowscoutError(f"{path} has {len(done)} annotations of {name}. Keep one, and export again.")
        yield name, _studio_outlines(f"{path}: {name}", done[0]["result"]) if done else None


def _studio_name(data: dict) -> str:
    for address in (urlsplit(each) for each in data.values() if isinstance(each, str)):
        name = parse_qs(address.query).get("d", [unquote(address.path)])[0]  # ?d= is its local storage
        if Path(name).suffix.lower() in PHOTO_SUFFIXES:
            return name
    raise ValueError("a task names no photo")


def _studio_outlines(source: str, results: list[dict]) -> Outlines | None:
    """Places are in per cent. A region's label and notes may be further results with its id."""
    regions: dict[object, dict] = defaultdict(dict)
    for number, result in enumerate(results):
        if "original_width" in result:
            size = np.array([result["original_width"], result["original_height"]], float)
            regions[result.get("id", number)] |= result["value"]
    if not regions:
        return None if results else Outlines(source)  # answers about the whole photo do not say "no fruit"
    outlines, scale = empty_outlines(source, *size), size / 100
    for region in regions.values():
        kind = ", ".join(label for key in region if key.endswith("labels") for label in region[key])
        if "points" in region and region.get("closed", True):
            outlines.add(kind, [np.array(region["points"], float).reshape(-1, 2) * scale], outlined=True)
        elif "height" in region or "radiusX" in region:
            anchor, oval = scale * (region["x"], region["y"]), "radiusX" in region
            shape = (
                CIRCLE * (region["radiusX"], region["radiusY"])
                if oval
                else box_corners(0, 0, region["width"], region["height"])
            )
            outlines.add(
                kind, [turned_points(anchor + shape * scale, region.get("rotation"), anchor)], outlined=oval
            )
        else:
            raise unread_shape(source, "brush" if "rle" in region else "keypoint or line")
    return outlines
