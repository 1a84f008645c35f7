"""Labelled photos in a DATA folder, from any mix of YOLO text, tools' exports, masks and points.csv."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from edge.images import Image, read_photo, to_long_side
from edge.vision import box_sizes
from firmware_bridge.errors import RowscoutError
from ground_station.labels.layout import DataFile, DataLayout, Split, split_named
from ground_station.labels.masks import is_blank, mask_boxes, read_mask
from ground_station.labels.outlines import Outlines, read_yolo
from ground_station.labels.points import GRAPE_CLASSES, Click, Vocabulary, read_points
from ground_station.labels.tables import read_text
from ground_station.labels.tool_files import TOOL_SUFFIXES, read_tool_file

CLASS_LISTS = ("classes.txt", "labels.txt")  # labelling tools leave these among the label files
_MASK_CLASS_LISTS = ("labelmap.txt", "class_names.txt", "_classes.csv")  # of CVAT, LabelMe and Roboflow


class NoLabelsError(RowscoutError):
    """A DATA folder that holds photos only."""


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo and its labels, in pixels of `image`. None is not labelled, which differs from no fruit."""

    name: str
    image: Image
    boxes: np.ndarray | None = None
    mask: np.ndarray | None = None  # zero on background; each bunch may have its own value
    clicks: list[Click] = field(default_factory=list)


class PhotoSet(Protocol):
    """Photos in a list, or read from disk as they are needed."""

    def __iter__(self) -> Iterator[LabelledPhoto]: ...

    def __len__(self) -> int: ...


def spread(photos: PhotoSet, most: int) -> Iterator[LabelledPhoto]:
    """At most `most` photos, evenly through the set."""
    return itertools.islice(photos, 0, None, -(-len(photos) // most))


def typical_bunch_share(photos: PhotoSet) -> float | None:
    """The median bunch's size as a share of its photo's long side."""
    shares = [box_sizes(photo.boxes) / max(photo.image.shape) for photo in photos if photo.boxes is not None]
    return float(np.median(np.concatenate(shares))) if sum(map(len, shares)) else None


@dataclass(eq=False)
class Entry:
    """A photo and its labels, before the pixels are read."""

    path: Path
    outlines: Outlines | None = None
    mask_path: Path | None = None
    clicks: list[Click] = field(default_factory=list)
    split: Split | None = None  # where the export gives one

    @property
    def has_regions(self) -> bool:
        return self.outlines is not None or self.mask_path is not None

    def load(self, max_long_side: int | None = None) -> LabelledPhoto:
        image = read_photo(self.path)
        full_size = image.shape[1], image.shape[0]
        for click in self.clicks:
            if not (0 <= click.x < full_size[0] and 0 <= click.y < full_size[1]):
                raise RowscoutError(
                    f"{click.where}: the point {click.x:g}, {click.y:g} is off {self.path.name}, which is "
                    f"{full_size[0]}×{full_size[1]} when upright. Give pixels from its top left corner."
                )
        if max_long_side and max(full_size) > max_long_side:
            image = to_long_side(image, max_long_side)
        size = image.shape[1], image.shape[0]
        boxes, mask = self.outlines.in_pixels(size, full_size) if self.outlines else (None, None)
        if self.mask_path:
            mask = read_mask(self.mask_path, size)
        if boxes is None and mask is not None:
            boxes = mask_boxes(mask, self.mask_path or self.path)
        across, down = size[0] / full_size[0], size[1] / full_size[1]
        clicks = [replace(click, x=click.x * across, y=click.y * down) for click in self.clicks]
        return LabelledPhoto(self.path.name, image, boxes, mask, clicks)


@dataclass(frozen=True)
class Photos:
    """Labelled photos that are decoded one at a time, however often they are gone through."""

    entries: list[Entry]
    max_long_side: int | None = None

    def __iter__(self) -> Iterator[LabelledPhoto]:
        return (entry.load(self.max_long_side) for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def read_folder(folder: Path, classes: Vocabulary = GRAPE_CLASSES) -> list[Entry]:
    """The photos that have labels. An empty label file says "no fruit"; a missing one says nothing."""
    return LabelledFolder(folder, classes).entries


class LabelledFolder:
    """A DATA folder, read: `entries` have labels, and `spare` are the others, less those for testing."""

    def __init__(self, folder: Path, classes: Vocabulary = GRAPE_CLASSES) -> None:
        self._layout = layout = DataLayout(folder)
        self._entries = {photo: Entry(photo.path, split=photo.split) for photo in layout.photos}
        self._formats: dict[str, None] = {}
        self._classes: set[str] = set()
        self._read_tool_files()
        self._read_yolo()
        self._read_masks()
        for file in layout.having(".csv"):
            if file.path.stem.lower() == "points" and file.role == "top":
                self._formats["points.csv"] = None
                for name, clicks in read_points(file.path, classes).items():
                    self._entries[layout.photo(name, file, clicks[0].where)].clicks += clicks
        for photo, split in layout.listed_splits().items():
            self._entries[photo].split = split

        self.entries = [each for each in self._entries.values() if each.has_regions or each.clicks]
        others = [each for each in self._entries.values() if not (each.has_regions or each.clicks)]
        self.spare = [each.path for each in others if each.split in (None, "train")]
        if not self.entries:
            raise NoLabelsError(
                f"{folder} has no labels that Rowscout reads. Give a folder with photos, or images/, and "
                "an export as YOLO, COCO, Pascal VOC, CVAT, Label Studio or LabelMe, masks/ or points.csv."
            )

    @property
    def summary(self) -> str:
        """What was read, for the user to hold against what was labelled."""
        outlined = [each.outlines for each in self.entries if each.outlines]
        counts = {
            "boxed or outlined bunches": sum(len(set(map(tuple, each.boxes))) for each in outlined),
            "masks": sum(bool(each.mask_path) for each in self.entries),
            "clicks": sum(len(each.clicks) for each in self.entries),
            "photos marked as having no fruit": sum(not each.boxes for each in outlined),
            "photos with no labels": len(self._entries) - len(self.entries),
        }
        splits = Counter(each.split or "none" for each in self.entries)
        facts = {
            "labelled photos": f"{len(self.entries):,}",
            **{name: f"{count:,}" for name, count in counts.items() if count},
            "class": ", ".join(sorted(self._classes)),
            "splits": ""
            if set(splits) == {"none"}
            else ", ".join(f"{each} {splits[each]:,}" for each in splits),
        }
        lines = (f"\n  {name}: {value}" for name, value in facts.items() if value)
        return f"Read {self._layout.root} as {' and '.join(self._formats)}:" + "".join(lines)

    def _read_tool_files(self) -> None:
        for file in self._layout.having(*TOOL_SUFFIXES):
            if not (read := read_tool_file(file.path)) or not read.photos:
                continue
            self._formats[read.format] = None
            # A file of one photo has that photo's name. Others are named as in instances_val.json.
            split = file.split or (
                None if file.path.stem in read.photos else split_named(*file.path.stem.split("_"))
            )
            for name, outlines in read.photos.items():
                entry = self._entries[self._layout.photo(name, file, split=split)]
                if entry.outlines and entry.outlines.boxes != outlines.boxes:
                    raise _labelled_twice(entry, entry.outlines.source, outlines.source)
                entry.outlines, entry.split = outlines, entry.split or split
        self._check_one_class(
            name for each in self._entries.values() if each.outlines for name in each.outlines.classes
        )

    def _read_yolo(self) -> None:
        """A YOLO file takes the place of a tool's labels for the same photo."""
        layout = self._layout
        files: dict[DataFile, DataFile] = {}  # by photo
        for file in sorted(layout.having(".txt"), key=lambda each: each.role != "labels"):
            found = layout.candidates(file.path.stem, file)
            if file.role == "labels" and (found or file.path.name.lower() not in CLASS_LISTS):
                photo = layout.photo(file.path.stem, file)
                if files.setdefault(photo, file) != file:
                    raise _labelled_twice(self._entries[photo], files[photo].path, file.path)
            elif any(each.path.parent == file.path.parent for each in found):
                files.setdefault(layout.photo(file.path.stem, file), file)
        settings = list(layout.settings.values())
        keypoints = any("kpt_shape" in each for each in settings)
        from_cvat = layout.having(".data") or any(
            str(each.get("train")).endswith(".txt") for each in settings
        )
        names, classes = self._yolo_names(), set()
        for photo, file in files.items():
            outlines = read_yolo(file.path, keypoints=keypoints)
            # CVAT writes an empty file for frames that nobody opened.
            if outlines.boxes or not (from_cvat and file.place):
                self._formats["YOLO"] = None
                self._entries[photo].outlines = outlines
                classes |= outlines.classes
        self._check_one_class(f"{each} ({names[each]})" if each in names else each for each in classes)

    def _yolo_names(self) -> dict[str, str]:
        lists = [
            each.path for each in self._layout.files if each.path.name.lower() in (*CLASS_LISTS, "obj.names")
        ]
        names = next((each["names"] for each in self._layout.settings.values() if "names" in each), None)
        names = names or (read_text(lists[0], errors="replace").splitlines() if lists else [])
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {str(number): name[:80] for number, name in pairs if isinstance(name, str)}

    def _read_masks(self) -> None:
        masks = self._layout.masks
        if any("SegmentationObject" in file.path.parts for file, _ in masks):  # which tells bunches apart
            masks = [(file, name) for file, name in masks if "SegmentationClass" not in file.path.parts]
        for file, name in masks:
            exported = any(
                part.startswith("Segmentation") for part in file.path.relative_to(self._layout.root).parts
            )
            if exported and is_blank(file.path):  # one is written for frames that nobody opened
                continue
            self._formats["masks"] = None
            entry = self._entries[self._layout.photo(name, file)]
            if entry.mask_path:
                raise _labelled_twice(entry, entry.mask_path, file.path)
            entry.mask_path = file.path
        for file in self._layout.files if masks else ():
            if file.path.name in _MASK_CLASS_LISTS:
                lines = read_text(file.path, errors="replace").splitlines()
                names = {
                    line.split(":")[0].split(",")[-1].strip("_ ")
                    for line in lines
                    if not line.startswith("#")
                }
                self._check_one_class(names - {"", "background", "ignore", "Class"})

    def _check_one_class(self, names: Iterable[str]) -> None:
        classes = sorted(set(names))
        if len(classes) > 1:
            raise RowscoutError(
                f"The labels in {self._layout.root} have several classes ({', '.join(classes[:5])}), and "
                "Rowscout cannot tell which are bunches. Export the bunches alone, as one class."
            )
        self._classes.update(classes)


def _labelled_twice(entry: Entry, first: object, second: object) -> RowscoutError:
    return RowscoutError(
        f"{first} and {second} both label {entry.path}. Remove one, or add the photo that it is of."
    )
