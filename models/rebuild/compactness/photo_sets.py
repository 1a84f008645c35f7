"""The public photo sets and their model-labelled ratings, from which the shipped bundle is built."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

from ground_station.labels import Entry, Photos, read_folder
from models.rebuild.compactness.samples import CLUSTERS, Backdrop
from models.rebuild.compactness.visual_words import Examples, balanced, label_candidates
from models.rebuild.sources import MODELS

BOARD, CLOSE_UPS = "single-clusters", "berries"
FOLDERS = {BOARD: BOARD, "wgisd": "wgisd/train", "night": "night/train"}
# Long sides that bring each set's berries near the working size. Those on the board come in every size.
_WORKING_LONG_SIDES = {BOARD: (160, 270, 420), "wgisd": (780,), "night": (1280,)}
NIGHT_BERRY_PX = 8.5  # model-labelled, from the sharpest crops; that rig keeps its distance


@dataclass(frozen=True)
class RatedBox:
    """One row of model_labelled_ratings.csv."""

    set: str
    path: Path
    box: tuple[int, ...]
    rating: float | None
    unrated: str  # why not: hidden, merged or blurred


def model_labels(grapes: Path, split: str) -> list[RatedBox]:
    text = (MODELS / "model_labelled_ratings.csv").read_text(encoding="utf-8")
    return [
        RatedBox(
            row["set"],
            grapes / FOLDERS[row["set"]] / "images" / row["image"],
            tuple(int(row[edge]) for edge in ("x0", "y0", "x1", "y1")),
            float(row["rating"]) if row["rating"] else None,
            row["unrated"],
        )
        for row in csv.DictReader(text.splitlines())
        if row["split"] == split
    ]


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
    """Candidates from the two vineyards that the berry network knows. ai4agriculture stays unseen."""
    day = Photos([entry for entry in training_photos(grapes, "wgisd") if entry.mask_path])
    night = Photos(training_photos(grapes, "night")[::2])
    # The night photos label the near row alone, so what lies outside their boxes may be a cluster too.
    at_night = [each for each in label_candidates(night, night) if each[1]]
    return balanced(label_candidates(day, day) + at_night, 300)


def photo_counts(grapes: Path) -> dict[str, int]:
    """The number of training photos from each set."""
    real = {name: len(training_photos(grapes, name)) for name in FOLDERS}
    return real | {CLOSE_UPS: len(close_up_photos(grapes)), "simulated": CLUSTERS}
