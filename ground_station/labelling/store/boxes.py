"""Boxes, in YOLO files.

Training takes whatever has no box for background. So a photo's boxes wait in drafts/, which it does not
read, until the grower says that none is missing.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from edge.images import PHOTO_SUFFIXES
from edge.vision import box_iou
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.store.folder import DataFolder
from ground_station.labels import (
    CLASS_LISTS,
    TOOL_SUFFIXES,
    Entry,
    Outlines,
    photo_key,
    read_text,
    read_tool_file,
    read_yolo,
)

DONE, DRAFTS, SETTLED = "labels", "drafts", "settled"
MAX_BOXES = 2000
SAME_BUNCH_IOU = 0.45

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Boxed:
    """One photo's boxes, and whether they are complete."""

    boxes: list[Box]
    done: bool
    locked: bool = False  # from masks or another tool, which hold more than boxes and are left as they are


class BoxFiles:
    """Reads and edits the DATA folder's boxes."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder

    def finished(self) -> set[str]:
        """The `photo_key` of each photo whose bunches are all labelled."""
        return {*self._yolo_files(DONE), *self._from_tools, *self._masks}

    def started(self) -> set[str]:
        return set(self._yolo_files(DRAFTS))

    def read(self, name: str, size: tuple[int, int]) -> Boxed:
        key, path = photo_key(name), self._file_of(name)
        if self._is_locked(key):
            outlines = read_yolo(path) if path else self._from_tools.get(key)
            boxes = Entry(self._folder.root / "images" / name, outlines, self._masks.get(key)).load().boxes
            return Boxed(_whole(np.asarray(boxes)), done=True, locked=True)
        if path is None:
            return Boxed([], done=False)
        return Boxed([box for _, box in _lines(path, size) if box], path.parent.name == DONE)

    def change(
        self, name: str, size: tuple[int, int], add: Sequence[Box], remove: Sequence[Box], done: bool | None
    ) -> None:
        """Add and remove boxes, and keep other lines as they are. `done` None changes no photo's state."""
        if self._is_locked(photo_key(name)):
            raise RowscoutError(
                f"{name} has masks or another tool's labels, which this page does not change."
            )
        path = self._file_of(name)
        old = _lines(path, size) if path else []
        was_done = path is not None and path.parent.name == DONE
        present = {box for _, box in old} - set(remove)
        lines = [line for line, box in old if box is None or box in present]
        lines += [_line(self._class, box, size) for box in dict.fromkeys(add) if box not in present]
        if len(lines) > MAX_BOXES and add:
            raise RowscoutError(f"A photo holds at most {MAX_BOXES:,} boxes. Use a closer photo.")
        if path and any(box is None or line != _line(self._class, box, size) for line, box in old):
            self._folder.keep_original(path)
        if done is None:
            done = was_done and bool(present - {None} or add)  # "no fruit" is said, never implied
        target = self._folder.path(Path(DONE if done else DRAFTS, path.name if path else _file_name(name)))
        if done or lines:
            self._folder.write(target, "".join(f"{line}\n" for line in lines))
        for stale in (DONE, DRAFTS):
            if stale != target.parent.name or not (done or lines):
                self._folder.path(Path(stale, target.name)).unlink(missing_ok=True)

    def _is_locked(self, key: str) -> bool:
        return key in self._masks or key in self._from_tools

    def _file_of(self, name: str) -> Path | None:
        key = photo_key(name)
        path = self._yolo_files(DONE).get(key) or self._yolo_files(DRAFTS).get(key)
        return path and self._folder.path(path)

    def not_yet_boxed(self, name: str, size: tuple[int, int], add: list[Box], known: list[Box]) -> list[Box]:
        """Those of `add` whose bunch no other page has boxed. `known` are the boxes that this one shows."""
        others = [box for box in self.read(name, size).boxes if box not in known]
        overlaps = box_iou(np.reshape(add, (-1, 4)), np.reshape(others, (-1, 4))).max(axis=1, initial=0)
        return [box for box, most in zip(add, overlaps, strict=True) if most <= SAME_BUNCH_IOU]

    def settled(self, name: str) -> list[Box]:
        """The guesses that the grower has kept, corrected or removed."""
        path = self._folder.path(Path(SETTLED, f"{name}.json"))
        with suppress(FileNotFoundError, msgspec.DecodeError):  # at worst, they are offered again
            return msgspec.json.decode(path.read_bytes(), type=list[Box])
        return []

    def settle(self, name: str, add: list[Box], remove: list[Box]) -> None:
        if add or remove:
            boxes = [box for box in dict.fromkeys(self.settled(name) + add) if box not in remove]
            self._folder.write(Path(SETTLED, f"{name}.json"), json.dumps(boxes[-MAX_BOXES:]))

    def _yolo_files(self, folder: str) -> dict[str, Path]:
        return {
            photo_key(path.stem): path
            for path in self._files(folder, ".txt")
            if path.name.lower() not in CLASS_LISTS
        }

    def _files(self, folder: str, *suffixes: str) -> list[Path]:
        place = self._folder.root / folder
        paths = place.iterdir() if place.is_dir() else ()
        return [path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith(".")]

    @cached_property
    def _class(self) -> str:
        """The class number for new boxes: that of the folder's others, since training takes one class."""
        paths = self._yolo_files(DONE).values()
        return next((name for path in paths for name in read_yolo(self._folder.path(path)).classes), "0")

    @cached_property
    def _masks(self) -> dict[str, Path]:
        return {
            photo_key(path.name): self._folder.path(path) for path in self._files("masks", *PHOTO_SUFFIXES)
        }

    @cached_property
    def _from_tools(self) -> dict[str, Outlines]:
        paths = [
            path
            for each in ("", "annotations", "labels", "images")
            for path in self._files(each, *TOOL_SUFFIXES)
        ]
        files = filter(None, map(read_tool_file, map(self._folder.path, paths)))
        return {photo_key(name): each for file in files for name, each in file.photos.items()}


def _file_name(photo: str) -> str:
    """YOLO's name for a photo's file, unless that would be read as a list of classes, or another photo's."""
    usual = f"{Path(photo).stem}.txt"
    misread = usual.lower() in CLASS_LISTS or photo_key(Path(photo).stem) != photo_key(photo)
    return f"{photo}.txt" if misread else usual


def _lines(path: Path, size: tuple[int, int]) -> list[tuple[str, Box | None]]:
    """Each line with its box in pixels; a comment has none."""
    boxes = iter(_whole(np.clip(np.reshape(read_yolo(path).boxes, (-1, 4)), 0, 1) * (size * 2)))
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    return [(line, None if line.lstrip().startswith("#") else next(boxes)) for line in lines]


def _whole(boxes: np.ndarray) -> list[Box]:
    return [(x0, y0, x1, y1) for x0, y0, x1, y1 in np.rint(boxes).astype(int).tolist()]


def _line(kind: str, box: Box, size: tuple[int, int]) -> str:
    low, high = np.reshape(box, (2, 2)) / size
    return " ".join([kind, *(f"{share:.6f}" for share in (*(low + high) / 2, *(high - low)))])
