"""The photos that a detector learns from, and those that are held out to score it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from edge.bundles import TrainingSource
from edge.images import PHOTO_SUFFIXES, list_photos
from ground_station.labels import Entry, LabelledPhoto, NoLabelsError, PhotoSet, photo_key, read_folder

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
        if not path.is_dir() or not _may_hold_labels(path):
            inputs.unlabelled.append(path)
            continue
        try:
            inputs.folders[path] = read_folder(path)
        except NoLabelsError:
            if _may_hold_labels(path / "images"):
                raise
            inputs.unlabelled.append(path / "images")
        else:
            labelled = {each.path for each in inputs.folders[path]}
            inputs.spare += [each for each in list_photos(path / "images") if each not in labelled]
    return inputs


def _may_hold_labels(folder: Path) -> bool:
    """Labels in a layout that cannot be read must stop training, and not be passed over for the teacher's."""
    paths = list(folder.iterdir())
    photos = {photo_key(each.name) for each in paths if each.suffix.lower() in PHOTO_SUFFIXES}
    return any(
        each.name.lower() in LABEL_NAMES
        or "coco" in each.name.lower().split(".")
        or (each.suffix.lower() in LABEL_SUFFIXES and photo_key(each.stem) in photos)
        for each in paths
    )


def hold_out(entries: list[Entry], min_photos: int) -> list[Entry]:
    """The test split: every fifth photo with fruit, and every fifth that is marked as having none.

    It is empty with fewer than `min_photos` of the first kind, or if too little would be left to learn from.
    """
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
