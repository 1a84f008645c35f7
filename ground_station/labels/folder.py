"""Labelled photos in a DATA folder: `images/` with any of `labels/`, a COCO file, `masks/`, `points.csv`."""

import itertools
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import Protocol

import cv2
import numpy as np

from edge.images import (
    PHOTO_SUFFIXES,
    Image,
    list_photos,
    open_photo,
    read_photo,
    resize_labels,
    to_long_side,
)
from edge.vision import box_sizes, label_boxes
from firmware_bridge.errors import RowscoutError
from ground_station.labels.outlines import Outlines, check_shape, read_coco, read_yolo
from ground_station.labels.points import GRAPE_CLASSES, Click, Vocabulary, read_points

CLASS_LISTS = ("classes.txt", "labels.txt")  # labelling tools leave these among the label files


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
        boxes, mask = self.outlines.in_pixels(size) if self.outlines else (None, None)
        if self.mask_path:
            mask = _read_mask(self.mask_path, size)
        if boxes is None and mask is not None:
            boxes = _boxes_of(mask)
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
    if not (folder / "images").is_dir():
        raise RowscoutError(
            f"{folder} has no images folder. Give the folder that holds images/ and the labels."
        )
    entries: dict[str, Entry] = {}
    for path in list_photos(folder / "images"):
        if (first := entries.setdefault(photo_key(path.name), Entry(path))).path != path:
            raise RowscoutError(f"{first.path} and {path.name} would share their labels. Rename one of them.")

    def entry_for(name: str, source: object) -> Entry:
        if photo_key(name) not in entries:
            raise RowscoutError(
                f"{source} labels the photo {name!r}, which is not in {folder / 'images'}. "
                "Add the photo, or remove its labels."
            )
        return entries[photo_key(name)]

    for path in _files([folder, folder / "annotations", folder / "labels", folder / "images"], [".json"]):
        coco = read_coco(path)
        _check_one_class(path, coco.values())
        for name, outlines in coco.items():
            entry_for(name, path).outlines = outlines
    yolo = {
        path: read_yolo(path)
        for path in _files([folder / "labels"], [".txt"])
        if path.name.lower() not in CLASS_LISTS
    }
    _check_one_class(folder / "labels", yolo.values())
    for path, outlines in yolo.items():
        entry_for(path.stem, path).outlines = outlines
    for path in _files([folder / "masks"], PHOTO_SUFFIXES):
        entry_for(path.name, path).mask_path = path
    for path in _files([folder], [".csv"]):
        if path.stem.lower() == "points":
            for name, clicks in read_points(path, classes).items():
                entry_for(name, clicks[0].where).clicks += clicks

    labelled = [entry for entry in entries.values() if entry.has_regions or entry.clicks]
    if not labelled:
        raise NoLabelsError(f"{folder} has no labels. Add labels/ (YOLO), a COCO file, masks/ or points.csv.")
    return labelled


def _check_one_class(source: Path, photos: Iterable[Outlines]) -> None:
    classes = sorted({name for outlines in photos for name in outlines.classes})
    if len(classes) > 1:
        raise RowscoutError(
            f"The boxes in {source} have several classes ({', '.join(classes[:5])}), and Rowscout cannot "
            "tell which are bunches. Export the bunches alone, as one class."
        )


def photo_key(name: str) -> str:
    """What matches labels to a photo: its name without folders, case, extension or accents' encoding."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name).lower().replace(";'", ";"))
    return path.stem if path.suffix in PHOTO_SUFFIXES else path.name


def _files(folders: list[Path], suffixes: Collection[str]) -> list[Path]:
    paths = (path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir()))
    return [path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith(".")]


def _read_mask(path: Path, size: tuple[int, int]) -> np.ndarray:
    layers = open_photo(path).decode_as(cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    check_shape(str(path), (layers.shape[1], layers.shape[0]), size)
    if path.suffix.lower() in (".jpg", ".jpeg"):  # compression leaves faint values around every edge
        return resize_labels((layers.max(axis=2) > 64).astype(np.uint8), size)
    blue, green, red = cv2.split(resize_labels(layers, size))
    if np.array_equal(blue, green) and np.array_equal(blue, red):
        return blue
    return np.dstack([blue, green, red]) @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _boxes_of(mask: np.ndarray) -> np.ndarray:
    """A box for each value; or for each patch, where the mask has one value for all fruit."""
    boxes = label_boxes(mask)[1]
    return boxes if len(boxes) != 1 else label_boxes(cv2.connectedComponents((mask > 0).view(np.uint8))[1])[1]
