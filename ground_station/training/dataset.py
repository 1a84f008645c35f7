"""The photos that a detector learns from, and those that are held out to score it."""

import itertools
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundles import TrainingSource
from edge.images import PHOTO_SUFFIXES
from ground_station.labels import Entry, LabelledFolder, LabelledPhoto, NoLabelsError, PhotoSet, photo_key

log = logging.getLogger(__name__)

MIN_CLICKS = 5  # on grapes, and again off them, that must be left to learn from
LABEL_NAMES = {"images", "labels", "masks", "annotations", "points.csv"}
LABEL_SUFFIXES = {".txt", ".json", ".xml"}

Folders = dict[Path, list[Entry]]


@dataclass(frozen=True)
class TrainingSet:
    """One vineyard's labelled photos."""

    photos: PhotoSet
    source: TrainingSource
    share: float = 1.0  # its weight among the network's training crops
    bunch_px: float | None = None  # a typical bunch's size in those crops; None: as the network will see it
    known: bool = True  # the bundle may count its scenes as familiar


@dataclass(frozen=True)
class TrainingData:
    """Several vineyards' sets, which also read as one `PhotoSet`."""

    sets: list[TrainingSet]

    def __iter__(self) -> Iterator[LabelledPhoto]:
        return itertools.chain.from_iterable(each.photos for each in self.sets)

    def __len__(self) -> int:
        return sum(len(each.photos) for each in self.sets)

    @property
    def sources(self) -> list[TrainingSource]:
        return list(dict.fromkeys(each.source for each in self.sets))


@dataclass
class Inputs:
    """What was given to learn from, sorted by whether it has labels."""

    folders: Folders = field(default_factory=dict)  # the labelled photos of each DATA folder
    spare: list[Path] = field(default_factory=list)  # their other photos
    unlabelled: list[Path] = field(default_factory=list)  # folders of photos, videos and surveys


def read_inputs(paths: list[Path]) -> Inputs:
    inputs = Inputs()
    for path in paths:
        if not path.is_dir():
            inputs.unlabelled.append(path)
            continue
        try:
            folder = LabelledFolder(path)
        except NoLabelsError:
            photos = path / "images" if (path / "images").is_dir() else path
            if _may_hold_labels(photos) or any(map(_is_export, path.iterdir())):
                raise
            inputs.unlabelled.append(photos)
        else:
            log.info("%s", folder.summary)
            inputs.folders[path] = folder.entries
            inputs.spare += folder.spare
    return inputs


def _is_export(path: Path) -> bool:
    return path.is_file() and bool({"coco", "annotations"} & set(re.split(r"[._-]", path.name.lower())))


def _may_hold_labels(folder: Path) -> bool:
    """Labels in a layout that cannot be read must stop training, and not be passed over for the teacher's."""
    paths = list(folder.iterdir())
    photos = {photo_key(each.name) for each in paths if each.suffix.lower() in PHOTO_SUFFIXES}
    return any(
        each.name.lower() in LABEL_NAMES
        or _is_export(each)
        or (each.suffix.lower() in LABEL_SUFFIXES and photo_key(each.stem) in photos)
        for each in paths
    )


def kept_for_testing(entries: list[Entry]) -> list[Entry]:
    """An export's own validation and test splits, unless they are all that there is to learn from."""
    held = [each for each in entries if each.split in ("val", "test")]
    return held if len(held) < len(entries) else []


def hold_out(entries: list[Entry], min_photos: int) -> list[Entry]:
    """The test split: every fifth photo with fruit, and every fifth that is marked as having none.

    It is empty with fewer than `min_photos` of the first kind, or if too little would be left to learn from.
    An export's own splits take its place.
    """
    if given := kept_for_testing(entries):
        return given
    with_fruit = [each for each in entries if _shows_both_classes([each], min_clicks=1)]
    without = [each for each in entries if each.has_regions and each not in with_fruit]
    if len(with_fruit) >= min_photos:
        for first in reversed(range(min(3, len(with_fruit)))):
            held = with_fruit[first::5] + without[2::5]
            if _shows_both_classes([each for each in entries if each not in held], MIN_CLICKS):
                return held
    return []


def _shows_both_classes(entries: list[Entry], min_clicks: int) -> bool:
    """Whether the labels mark both fruit and background: a box or a mask does, and so do enough clicks."""
    if any(each.mask_path or (each.outlines and each.outlines.boxes) for each in entries):
        return True
    on_fruit = [click.on_fruit for each in entries for click in each.clicks]
    return min(on_fruit.count(True), on_fruit.count(False)) >= min_clicks
