"""Readers of the XML that labelling tools export: CVAT and Pascal VOC."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from firmware_bridge.errors import RowscoutError
from ground_station.labels.tool_shapes import (
    CIRCLE,
    ListedPhotos,
    add_grouped,
    box_corners,
    empty_outlines,
    turned_points,
    unread_shape,
)


def read_cvat(text: str, path: Path) -> ListedPhotos:
    root = ElementTree.fromstring(text.lstrip())
    if root.find("track") is not None:
        raise RowscoutError(f'{path} is in the format "CVAT for video". Export it as "CVAT for images".')
    for image in root.iterfind("image"):
        name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
        outlines = empty_outlines(f"{path}: {name}", image.get("width"), image.get("height"))
        shapes = [
            (shape.attrib["label"], shape.get("group_id"), *_cvat_points(shape, outlines.source))
            for shape in image
            if shape.tag != "tag"
        ]
        add_grouped(outlines, shapes)
        yield name, outlines if shapes else None


def _cvat_points(shape: ElementTree.Element, source: str) -> tuple[np.ndarray, bool]:
    def numbers(names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names.split()]

    if shape.tag == "box":
        left, top, right, bottom = numbers("xtl ytl xbr ybr")
        return box_corners(left, top, right, bottom, shape.get("rotation")), False
    if shape.tag == "mask":
        left, top, width, height = numbers("left top width height")
        return box_corners(left, top, left + width, top + height), False
    if shape.tag == "ellipse":
        middle = numbers("cx cy")
        return turned_points(middle + CIRCLE * numbers("rx ry"), shape.get("rotation"), middle), True
    if shape.tag == "polygon":
        return np.array([pair.split(",") for pair in shape.attrib["points"].split(";")], float), True
    raise unread_shape(source, shape.tag)


def read_voc(text: str, path: Path) -> ListedPhotos:
    """Reads Pascal VOC, and LabelMe's older XML. The photo is found by the file's own name."""
    root = ElementTree.fromstring(text.lstrip())
    outlines = empty_outlines(str(path), root.findtext("size/width"), root.findtext("size/height"))
    for shape in root.iterfind("object"):
        kind, corners = (shape.findtext("name") or "").strip(), shape.findall("polygon/pt")
        if (box := shape.find("bndbox")) is not None:
            left, top, right, bottom = (
                float(box.findtext(name, "")) for name in ("xmin", "ymin", "xmax", "ymax")
            )
            degrees = shape.findtext("attributes/attribute[name='rotation']/value")
            outlines.add(kind, [box_corners(left, top, right, bottom, degrees)])
        elif not corners:
            raise unread_shape(str(path), "object without bndbox")
        elif (shape.findtext("deleted") or "").strip() != "1":
            points = np.array([[each.findtext("x", ""), each.findtext("y", "")] for each in corners], float)
            outlines.add(kind, [points], outlined=shape.findtext("type") != "bounding_box")
    yield path.stem, outlines if outlines.boxes else None
