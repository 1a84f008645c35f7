"""The JSON and XML that labelling tools export: COCO, LabelMe, Label Studio, CVAT and Pascal VOC.

Most tools also list the photos that nobody has opened. So a photo with no shapes counts as having no fruit
only where a person had to save it that way: in LabelMe and Label Studio.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

import msgspec
import numpy as np

from edge.images import PHOTO_SUFFIXES
from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import Outlines
from ground_station.labels.tables import read_text

TOOL_SUFFIXES = (".json", ".xml")
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])

_Listed = Iterator[tuple[str, Outlines | None]]  # each photo's name, with None if nobody labelled it


@dataclass(frozen=True)
class ToolFile:
    format: str
    photos: dict[str, Outlines]  # those that are labelled, by the name that the file gives them


def read_tool_file(path: Path) -> ToolFile | None:
    """None if the file is some other JSON or XML."""
    text = read_text(path, errors="replace")
    found = next((each for each in _FORMATS if all(word in text for word in each[1])), None)
    if found is None:
        return None
    name, _, read = found
    photos: dict[str, Outlines | None] = {}
    try:
        for photo, outlines in read(read_text(path), path):
            if photo in photos and (outlines or photos[photo]):
                raise RowscoutError(
                    f"{path} lists {photo!r} twice, so its labels may be of two photos. "
                    "Give each photo a name of its own, and export again."
                )
            photos[photo] = outlines
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        ElementTree.ParseError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise RowscoutError(f"{path} is not a valid {name} file: {cause}. Export it again.") from error
    return ToolFile(name, {photo: outlines for photo, outlines in photos.items() if outlines})


def _in_pixels(source: str, width: Any, height: Any) -> Outlines:
    size = round(float(width or 0)), round(float(height or 0))
    return Outlines(source, drawn_on=size if min(size) > 0 else None, in_px=True)


def _turned(points: np.ndarray, degrees: Any, about: Sequence[float] | np.ndarray) -> np.ndarray:
    """Clockwise, as the picture is seen."""
    cos, sin = (each(math.radians(float(degrees or 0))) for each in (math.cos, math.sin))
    return (points - about) @ np.array([[cos, sin], [-sin, cos]]) + about if degrees else points


def _corners(left: float, top: float, right: float, bottom: float, degrees: Any = 0) -> np.ndarray:
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)
    return _turned(corners, degrees, corners.mean(axis=0))


def _other_task(source: str, shape: str) -> RowscoutError:
    return RowscoutError(
        f"{source} has a shape of the kind {shape[:40]!r}, which Rowscout does not read. "
        "Export the bunches alone, as boxes or polygons."
    )


def _add_grouped(outlines: Outlines, shapes: list[tuple[str, Any, np.ndarray, bool]]) -> None:
    """A shape is a class, a group, points, and whether they outline it. A group's polygons are one bunch."""
    groups = defaultdict(list)
    for number, (kind, group, points, outlined) in enumerate(shapes):
        groups[kind, outlined, number if group is None or not outlined else str(group)].append(points)
    for (kind, outlined, _), pieces in groups.items():
        outlines.add(kind, pieces, outlined=outlined)


class _CocoPhoto(msgspec.Struct):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoAnnotation(msgspec.Struct):
    image_id: int | str
    bbox: list[float] | None = None
    category_id: int | str = 0
    segmentation: list[list[float] | float] | dict | None = (
        None  # a dict is a run-length mask: its box is used
    )
    attributes: Any = None
    caption: str | None = None


class _CocoCategory(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    images: list[_CocoPhoto]
    annotations: list[_CocoAnnotation]
    categories: list[_CocoCategory] = []


def _coco(text: str, path: Path) -> _Listed:
    coco = msgspec.json.decode(text, type=_Coco, strict=False)
    names = {str(category.id): category.name for category in coco.categories}
    photos = {
        str(each.id): _in_pixels(f"{path}: {each.file_name}", each.width, each.height) for each in coco.images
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
        outlines.add(kind, [_corners(x, y, x + width, y + height, 0 if pieces else degrees)])
        outlines.polygons += [pieces] * bool(pieces)
    elif pieces:
        outlines.add(kind, pieces, outlined=True)
    else:
        raise ValueError("an annotation has no bbox and no polygon")


def _labelme(text: str, path: Path) -> _Listed:
    """It is named after its photo. The name inside goes stale when files are renamed."""
    record = msgspec.json.decode(text)
    outlines, shapes = _in_pixels(str(path), record.get("imageWidth"), record.get("imageHeight")), []
    for shape in record["shapes"]:
        kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float).reshape(-1, 2)
        if kind == "circle":
            points = points[0] + _CIRCLE * math.dist(*points)
        elif kind not in ("polygon", "rectangle", "mask", "oriented_rectangle", "rotation"):
            raise _other_task(str(path), kind)
        shapes.append((str(shape["label"]), shape.get("group_id"), points, kind in ("polygon", "circle")))
    _add_grouped(outlines, shapes)
    yield path.stem, outlines


def _label_studio(text: str, path: Path) -> _Listed:
    """Its JSON and its JSON-MIN. Predictions are no labels."""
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
        return None if results else Outlines(source)  # the first has only answers about the whole photo
    outlines, scale = _in_pixels(source, *size), size / 100
    for region in regions.values():
        kind = ", ".join(label for key in region if key.endswith("labels") for label in region[key])
        if "points" in region and region.get("closed", True):
            outlines.add(kind, [np.array(region["points"], float).reshape(-1, 2) * scale], outlined=True)
        elif "height" in region or "radiusX" in region:
            anchor, oval = scale * (region["x"], region["y"]), "radiusX" in region
            shape = (
                _CIRCLE * (region["radiusX"], region["radiusY"])
                if oval
                else _corners(0, 0, region["width"], region["height"])
            )
            outlines.add(
                kind, [_turned(anchor + shape * scale, region.get("rotation"), anchor)], outlined=oval
            )
        else:
            raise _other_task(source, "brush" if "rle" in region else "keypoint or line")
    return outlines


def _cvat(text: str, path: Path) -> _Listed:
    root = ElementTree.fromstring(text.lstrip())
    if root.find("track") is not None:
        raise RowscoutError(f'{path} is in the format "CVAT for video". Export it as "CVAT for images".')
    for image in root.iterfind("image"):
        name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
        outlines = _in_pixels(f"{path}: {name}", image.get("width"), image.get("height"))
        shapes = [
            (shape.attrib["label"], shape.get("group_id"), *_cvat_points(shape, outlines.source))
            for shape in image
            if shape.tag != "tag"
        ]
        _add_grouped(outlines, shapes)
        yield name, outlines if shapes else None


def _cvat_points(shape: ElementTree.Element, source: str) -> tuple[np.ndarray, bool]:
    def numbers(names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names.split()]

    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl ytl xbr ybr")
        return _corners(left, top, right, bottom, shape.get("rotation")), False
    if shape.tag == "mask":
        left, top, width, height = numbers("left top width height")
        return _corners(left, top, left + width, top + height), False
    if shape.tag == "ellipse":
        middle = numbers("cx cy")
        return _turned(middle + _CIRCLE * numbers("rx ry"), shape.get("rotation"), middle), True
    if shape.tag == "polygon":
        return np.array([pair.split(",") for pair in shape.attrib["points"].split(";")], float), True
    raise _other_task(source, shape.tag)


def _voc(text: str, path: Path) -> _Listed:
    """And LabelMe's older XML, which differs in its shapes. Each is named after its photo."""
    root = ElementTree.fromstring(text.lstrip())
    outlines = _in_pixels(str(path), root.findtext("size/width"), root.findtext("size/height"))
    for shape in root.iterfind("object"):
        kind, corners = (shape.findtext("name") or "").strip(), shape.findall("polygon/pt")
        if (box := shape.find("bndbox")) is not None:
            left, top, right, bottom = (
                float(box.findtext(name, "")) for name in ("xmin", "ymin", "xmax", "ymax")
            )
            degrees = shape.findtext("attributes/attribute[name='rotation']/value")
            outlines.add(kind, [_corners(left, top, right, bottom, degrees)])
        elif not corners:
            raise _other_task(str(path), "object without bndbox")
        elif (shape.findtext("deleted") or "").strip() != "1":
            points = np.array([[each.findtext("x", ""), each.findtext("y", "")] for each in corners], float)
            outlines.add(kind, [points], outlined=shape.findtext("type") != "bounding_box")
    yield path.stem, outlines if outlines.boxes else None


def _create_ml(text: str, path: Path) -> _Listed:
    raise RowscoutError(f"{path} is CreateML, which Rowscout does not read. Export it as COCO or YOLO.")


_FORMATS: tuple[
    tuple[str, tuple[str, ...], Callable[[str, Path], _Listed]], ...
] = (  # with words that it holds
    ("COCO", ('"annotations"', '"file_name"', '"images"'), _coco),
    ("LabelMe", ('"shapes"', '"imagePath"'), _labelme),
    ("LabelMe", ('"shapes"', '"shape_type"'), _labelme),
    ("Label Studio", ('"original_width"',), _label_studio),
    ("Label Studio", ('"annotations"', '"data"'), _label_studio),
    ("CreateML", ('"annotations"', '"coordinates"'), _create_ml),
    ("COCO", ('"annotations"',), _coco),
    ("CVAT", ("<annotations",), _cvat),
    ("Pascal VOC", ("<annotation",), _voc),
)
