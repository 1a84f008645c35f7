"""The photo sets that the detectors and the teacher learn from, and how each is split."""

import csv
import itertools
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from edge.images import read_photo
from ground_station.labels import LabelledPhoto, Photos, PhotoSet, read_folder
from ground_station.simulator import labelled_stills
from models.rebuild.sources import GRAPES

VINEYARDS = ("wgisd", "night", "ai4agriculture", "table-grapes", "negroamaro", "timelapse")
UNLABELLED = {
    "varieties": "unlabelled/varieties",
    "amber": "unlabelled/amber",
    "trunks": "unlabelled/trunks",
    "berries": "berries/train/images",
}
SIMULATED_STILLS = 120
VALIDATION = slice(3, None, 8)

# A vineyard's "train" split is "fit" and "validation" together.
Split = Literal["train", "fit", "validation", "test"]


def grape_photos(name: str, split: Split, grapes: Path = GRAPES) -> PhotoSet:
    """`no-fruit` and `close-ups` come unsplit, so their second halves are kept for the test."""
    if name == "simulated":
        return _simulated()
    if name in VINEYARDS:
        entries = read_folder(grapes / name / ("test" if split == "test" else "train"))
        if name == "negroamaro":  # its masks are blank, and would teach that its fruit is background
            entries = [replace(each, mask_path=None) for each in entries]
        if split == "fit":
            return Photos([each for each in entries if each not in entries[VALIDATION]])
        return Photos(entries[VALIDATION] if split == "validation" else entries)
    photos = _close_ups(grapes / name) if name == "close-ups" else list(Photos(read_folder(grapes / name)))
    return photos[len(photos) // 2 :] if split == "test" else photos[: len(photos) // 2]


def _close_ups(folder: Path) -> list[LabelledPhoto]:
    return [
        LabelledPhoto(
            row["image"],
            read_photo(folder / "images" / row["image"]),
            np.array([[row[edge] for edge in ("x0", "y0", "x1", "y1")]], np.float32),
        )
        for row in csv.DictReader((folder / "bunches.csv").read_text().splitlines())
    ]


@cache
def _simulated() -> PhotoSet:
    stills = itertools.islice(labelled_stills(seed=0), SIMULATED_STILLS)
    return [LabelledPhoto("simulated", still.image, still.boxes, still.labels) for still in stills]
