"""Where a DATA folder keeps its photos and labels, and the split of each, whichever tool made it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from edge.images import PHOTO_SUFFIXES, natural_key
from firmware_bridge.errors import RowscoutError
from ground_station.labels.tables import read_text

MAX_DEPTH = 8
Split = Literal["train", "val", "test"]
Role = Literal["top", "images", "labels", "masks", "lists"]
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("images", "jpegimages"), "images"),
    **dict.fromkeys(("labels", "annotations"), "labels"),
    **dict.fromkeys(("masks", "segmentationobject", "segmentationclass"), "masks"),
    "imagesets": "lists",
}
_SPLIT = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?\d*(?:_data)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


def photo_key(name: str) -> str:
    """What matches labels to a photo: its name without folders, case, extension or accents' encoding."""
    path = PureWindowsPath(_folded(name).replace(";'", ";"))  # the apostrophe is `as_text`'s
    return path.stem if path.suffix in PHOTO_SUFFIXES else path.name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def split_named(*names: str) -> Split | None:
    found: Any = next(filter(None, (_SPLIT.fullmatch(name.lower()) for name in names)), None)
    return found and found[1]


@dataclass(frozen=True)
class DataFile:
    path: Path
    role: Role  # by the folder that it is in
    place: tuple[str, ...]  # its folders without that one: the same for images/train and labels/train

    @property
    def split(self) -> Split | None:
        return split_named(*self.place)


class DataLayout:
    """A DATA folder's files. Only the folders that tools make are searched, and not drafts or bundles."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = list(_walk(root, "top", (), {root.resolve()}))
        pictures = self.having(*PHOTO_SUFFIXES)
        tidy = {each.place for each in pictures if each.role == "images"}  # then loose pictures are no photos
        photos = [
            each
            for each in pictures
            if each.role == "images" or (each.role == "top" and each.place not in tidy)
        ]
        stems = {each.path.with_suffix("") for each in photos}
        self.masks = [(each, each.path.name) for each in pictures if each.role == "masks"]
        self.masks += [  # Roboflow puts them beside the photos
            (each, each.path.stem[:-5])
            for each in photos
            if each.path.stem.endswith("_mask") and Path(str(each.path.with_suffix(""))[:-5]) in stems
        ]
        masks = {each for each, _ in self.masks}
        self.photos = [each for each in photos if each not in masks]
        self._named: dict[str, list[DataFile]] = defaultdict(list)
        for photo in self.photos:
            self._named[photo_key(photo.path.name)].append(photo)
        self.settings = {
            each: _read_yaml(each.path) for each in self.having(".yaml", ".yml") if each.role == "top"
        }

    def having(self, *suffixes: str) -> list[DataFile]:
        return [each for each in self.files if each.path.suffix.lower() in suffixes]

    def candidates(self, name: str, file: DataFile, split: Split | None = None) -> list[DataFile]:
        """The photos that `file` may mean by `name`. Names repeat between splits and rows."""
        key, given, split = photo_key(name), PureWindowsPath(_folded(name)), split or file.split
        found = self._named.get(key) or self._named.get(_UPLOAD_PREFIX.sub("", key), [])
        found = [each for each in found if not (split and each.split) or each.split == split]
        folders = [part for part in given.parts[:-1] if part not in _ROLES]
        merits: list[Callable[[DataFile], int]] = [
            lambda photo: _common(photo.place[::-1], folders[::-1]),
            lambda photo: photo.place == file.place,
            lambda photo: _common(photo.place, file.place),
            lambda photo: _folded(photo.path.name) == given.name,
        ]
        for merit in merits if len(found) > 1 else ():
            best = max(map(merit, found))
            found = [each for each in found if merit(each) == best]
        return found

    def photo(self, name: str, file: DataFile, source: object = None, split: Split | None = None) -> DataFile:
        found, source = self.candidates(name, file, split), source or file.path
        if not found:
            raise RowscoutError(
                f"{source} labels the photo {name!r}, which is not in {self.root}. "
                "Add the photo, or remove its labels."
            )
        if len(found) > 1:
            raise RowscoutError(
                f"{found[0].path} and {found[1].path} would share the labels in {source}. Rename one of them."
            )
        return found[0]

    def listed_splits(self) -> dict[DataFile, Split]:
        """Each photo's split by data.yaml, or by lists such as val.txt. If it has two, "train" wins."""
        lists = [
            (each, split_named(each.path.stem))
            for each in self.having(".txt")
            if each.role in ("top", "lists")
        ]
        splits: dict[DataFile, Split] = {}
        for split in ("test", "val", "train"):
            chosen = [file for file, named in lists if named == split]
            for target in self._targets(split):
                chosen += [file for file, _ in lists if file.path == target]
                splits |= {each: split for each in self.photos if target in each.path.parents}
            for file in chosen:
                for line in filter(None, map(str.strip, read_text(file.path).splitlines())):
                    if len(found := self.candidates(line, file, split)) == 1:
                        splits[found[0]] = split
        return splits

    def _targets(self, split: Split) -> Iterator[Path]:
        """The paths in a data.yaml are often of another computer, so the longest end that is here counts."""
        for file, settings in self.settings.items():
            given = settings.get(split) or []
            for path in given if isinstance(given, list) else [given]:
                parts = [part for part in PureWindowsPath(str(path)).parts if part.strip("./\\")]
                ends = (file.path.parent.joinpath(*parts[start:]) for start in range(len(parts)))
                if target := next((end for end in ends if end.exists()), None):
                    yield target


def _common(ours: tuple[str, ...], theirs: tuple[str, ...] | list[str]) -> int:
    same = [one == other for one, other in zip(ours, theirs, strict=False)]
    return [*same, False].index(False)


def _walk(folder: Path, role: Role, place: tuple[str, ...], above: set[Path]) -> Iterator[DataFile]:
    shown = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    paths = sorted(shown, key=lambda path: (natural_key(path.name), path.name))
    yield from (DataFile(path, role, place) for path in paths if path.is_file())
    # As when an export is unzipped into a folder of its own.
    wrapper = not any(path.name.lower() in _ROLES or path.suffix.lower() in PHOTO_SUFFIXES for path in paths)
    for path in paths:
        name = _folded(path.name)
        if not path.is_dir() or path.resolve() in above or len(above) > MAX_DEPTH:
            continue
        if role == "top" and name in _ROLES:
            yield from _walk(path, _ROLES[name], place, above | {path.resolve()})
        elif role != "top" or split_named(name) or name == "default" or (wrapper and len(above) < 3):
            yield from _walk(path, role, (*place, name), above | {path.resolve()})


def _read_yaml(path: Path) -> dict[str, Any]:
    """The settings of a YOLO data set. Any other YAML gives none."""
    if "names" not in (text := read_text(path, errors="replace")):
        return {}
    import yaml  # not in the base install

    try:
        settings = yaml.load(text, yaml.BaseLoader)  # which leaves a class named "no" as text
    except (yaml.YAMLError, RecursionError) as error:
        raise RowscoutError(f"{path} is not valid YAML: {error}. Export it again.") from error
    return settings if isinstance(settings, dict) else {}
