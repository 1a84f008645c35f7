"""Telling which labelling tool exported a JSON or XML file, and reading it with that tool's reader.

Most tools also list the photos that nobody has opened. So a photo with no shapes counts as having no fruit
only where a person had to save it that way: in LabelMe and Label Studio.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import Outlines
from ground_station.labels.tables import read_text
from ground_station.labels.tool_json import read_coco, read_label_studio, read_labelme
from ground_station.labels.tool_shapes import ListedPhotos
from ground_station.labels.tool_xml import read_cvat, read_voc

TOOL_SUFFIXES = (".json", ".xml")


@dataclass(frozen=True)
class ToolFile:
    """The labels in one exported file."""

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


def _refuse_create_ml(text: str, path: Path) -> ListedPhotos:
    raise RowscoutError(f"{path} is CreateML, which Rowscout does not read. Export it as COCO or YOLO.")


# Each format's name, the words that identify it, and its reader. The first that fits is taken.
_FORMATS: tuple[tuple[str, tuple[str, ...], Callable[[str, Path], ListedPhotos]], ...] = (
    ("COCO", ('"annotations"', '"file_name"', '"images"'), read_coco),
    ("LabelMe", ('"shapes"', '"imagePath"'), read_labelme),
    ("LabelMe", ('"shapes"', '"shape_type"'), read_labelme),
    ("Label Studio", ('"original_width"',), read_label_studio),
    ("Label Studio", ('"annotations"', '"data"'), read_label_studio),
    ("CreateML", ('"annotations"', '"coordinates"'), _refuse_create_ml),
    ("COCO", ('"annotations"',), read_coco),
    ("CVAT", ("<annotations",), read_cvat),
    ("Pascal VOC", ("<annotation",), read_voc),
)
