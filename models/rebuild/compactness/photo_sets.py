"""The public photo sets and their model-labelled ratings, from which the shipped bundle is built."""

import csv
import math
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from edge.images import list_photos
from ground_station.labels import Entry, Photos, read_folder
from models.rebuild.compactness.samples import CLUSTERS, Backdrop
from models.rebuild.compactness.visual_words import Examples, balanced, label_candidates
from models.rebuild.grape_sets import UNLABELLED, VINEYARDS
from models.rebuild.sources import MODELS

BOARD, CLOSE_UPS = "single-clusters", "berries"
FOLDERS = {BOARD: BOARD, "wgisd": "wgisd/train", "night": "night/train"}
STATE_FOLDERS = {name: f"{name}/train/images" for name in VINEYARDS if name != "timelapse"} | {
    name: UNLABELLED[name] for name in ("amber", "varieties", "trunks")
}
# Long sides that bring each set's berries near the working size. Those on the board come in every size.
_WORKING_LONG_SIDES = {BOARD: (160, 270, 420), "wgisd": (780,), "night": (1280,)}
# How many tiles of each set Segment Anything labels.
TILES = {"wgisd": 160, BOARD: 56, "table-grapes": 44, "varieties": 28, "amber": 24, "night": 56}
SAME_BOX_IOU = 0.5  # of a label and a detection
NIGHT_BERRY_PX = 8.5  # model-labelled, from the sharpest crops; that rig keeps its distance


@dataclass(frozen=True)
class LabelledBunch:
    """One row of model_labelled_bunches.csv."""

    set: str
    path: Path
    box: tuple[int, ...]
    state: str  # whole, hidden, merged, blurred, no bunch, or cut by the frame's edge
    rating: float | None  # of a whole one
    drawn: str  # from the detections at random, or from the large ones, those that stand apart, or all
    rating_again: float | None = None  # of a sample, given later without sight of the first


def model_labels(grapes: Path, split: str) -> list[LabelledBunch]:
    """Of "test" or "train". The latter is "fit", which teaches the state network, and "validation"."""
    text = (MODELS / "model_labelled_bunches.csv").read_text(encoding="utf-8")
    return [
        LabelledBunch(
            row["photo"].split("/")[0].removesuffix("-row"),
            grapes / row["photo"],
            tuple(int(row[edge]) for edge in ("x0", "y0", "x1", "y1")),
            row["state"],
            float(row["rating"]) if row["rating"] else None,
            row["drawn"],
            float(row["rating_again"]) if row["rating_again"] else None,
        )
        for row in csv.DictReader(text.splitlines())
        if split == row["split"] or (row["split"] == "train" and split == _part(Path(row["photo"])))
    ]


def _part(photo: Path) -> str:
    """Three photos in ten validate. Frames of a row show the same bunches, so they go in runs."""
    key = int(photo.stem) // 20 if photo.parent.name == "night-row" else zlib.crc32(photo.name.encode())
    return "validation" if key % 10 in (0, 3, 6) else "fit"


def field_photos(grapes: Path) -> list[Path]:
    """The photos whose detections teach the state network, labelled or not."""
    paths = [path for folder in STATE_FOLDERS.values() for path in sorted(list_photos(grapes / folder))]
    row = sorted(list_photos(grapes / "night-row"))
    paths += row[:120:3] + row[195::3]  # the count is tested on the frames between
    paths += sorted(list_photos(grapes / "no-fruit" / "images"))[:13]  # the rest are the detectors' test
    return [path for path in paths if _part(path) == "fit"]


def training_photos(grapes: Path, name: str) -> list[Entry]:
    """All but every third photo by name."""
    entries = sorted(read_folder(grapes / FOLDERS[name]), key=lambda entry: entry.path.name)
    return [entry for place, entry in enumerate(entries) if place % 3 != 2]


def berry_backdrops(grapes: Path) -> list[Backdrop]:
    backdrops = []
    for name, sides in _WORKING_LONG_SIDES.items():
        for place, entry in enumerate(training_photos(grapes, name)):
            berry_px = NIGHT_BERRY_PX if name == "night" else math.nan
            backdrop = Backdrop.of(
                entry.load(), sides[place % len(sides)], on_board=name == BOARD, berry_px=berry_px
            )
            backdrops += [backdrop] * (3 if name == "wgisd" else 1)  # green on green is the hard case
    return backdrops


def close_up_photos(grapes: Path, *, held_out: bool = False) -> list[Entry]:
    """Each comes in three altered copies. Every fifth photo is held out, with all of its copies."""
    entries = sorted(read_folder(grapes / CLOSE_UPS / "train"), key=lambda entry: entry.path.name)
    return [entry for place, entry in enumerate(entries) if (place // 3 % 5 == 4) == held_out]


def cluster_examples(grapes: Path) -> Examples:
    """Candidates from two vineyards, one by day and one by night."""
    day = Photos([entry for entry in training_photos(grapes, "wgisd") if entry.mask_path])
    night = Photos(training_photos(grapes, "night")[::2])
    # The night photos label the near row alone, so what lies outside their boxes may be a cluster too.
    at_night = [each for each in label_candidates(night, night) if each[1]]
    return balanced(label_candidates(day, day) + at_night, 300)


def photo_counts(grapes: Path) -> dict[str, int]:
    """The number of training photos from each set."""
    paths = {entry.path for name in FOLDERS for entry in training_photos(grapes, name)}
    paths |= {*field_photos(grapes), *(label.path for label in model_labels(grapes, "train"))}
    real = Counter(sorted(set_of(path.relative_to(grapes)) for path in paths))
    return dict(real) | {CLOSE_UPS: len(close_up_photos(grapes)), "simulated": CLUSTERS}


def tiled_photos(grapes: Path) -> dict[str, list[Path]]:
    """The photos of each set in TILES."""
    paths = field_photos(grapes) + [each.path for each in model_labels(grapes, "fit") if each.set == BOARD]
    return {name: [path for path in paths if set_of(path.relative_to(grapes)) == name] for name in TILES}


def set_of(photo: Path) -> str:
    """The set of a photo, from its path within the grape sets."""
    return photo.parts[photo.parts[0] == "unlabelled"].removesuffix("-row")
