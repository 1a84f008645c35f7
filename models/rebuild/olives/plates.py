"""The public photos of olives on plates, with this project's model-labelled fruit."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.images import read_photo
from edge.olives import Grader
from edge.olives.exposure import Exposure
from ground_station.labels import read_rows

LABELS = Path(__file__).parent / "labels"
FOLDERS = ("mixed", "dark")
SAME_FRUIT_AS_A_TEST_PLATE = "756_olive.jpg"


@dataclass(frozen=True)
class Plate:
    path: Path
    centres: np.ndarray
    jaen: np.ndarray


def _plates_in(olives: Path, folder: str) -> list[Plate]:
    fruit = defaultdict(list)
    for row in read_rows(LABELS / "fruit.csv", dict.fromkeys(("image", "x", "y", "jaen"), ())):
        if row.cells["image"].startswith(f"{folder}/"):
            fruit[olives / row.cells["image"]].append([row.number(column) for column in ("x", "y", "jaen")])
    return [
        Plate(path, np.array(rows)[:, :2], np.array(rows, int)[:, 2]) for path, rows in sorted(fruit.items())
    ]


def read_bloom_plates(olives: Path) -> list[Plate]:
    """The only real fruit with heavy bloom. They are for scoring alone."""
    return _plates_in(olives, "bloom")


def read_plates(olives: Path) -> tuple[list[Plate], list[Plate]]:
    """Those to train on, and those kept apart: the last third of each folder by name."""
    training, kept_apart = [], []
    for folder in FOLDERS:
        plates = _plates_in(olives, folder)
        first_apart = round(len(plates) * 2 / 3)
        training += [each for each in plates[:first_apart] if each.path.name != SAME_FRUIT_AS_A_TEST_PLATE]
        kept_apart += plates[first_apart:]
    return training, kept_apart


def plate_errors(grader: Grader, plate: Plate) -> tuple[float, float, float]:
    """The errors of the count in percent, of the black share of the count in points, and of the index."""
    jaen = grader.grade(read_photo(plate.path)).jaen
    black = np.mean(jaen == 4) - np.mean(plate.jaen == 4)
    return 100 * (len(jaen) / len(plate.jaen) - 1), 100 * float(black), float(jaen.mean() - plate.jaen.mean())


def exposure_move(grader: Grader, plate: Plate) -> float:
    """How far the index moves with a stop more or less light, whichever is further."""
    image = read_photo(plate.path)
    indices = [grader.grade(Exposure(stops)(image)).jaen.mean() for stops in (0, -1, 1)]
    return float(np.abs(np.subtract(indices, indices[0])).max())


def summarise_errors(errors: list[tuple[float, float, float]]) -> dict[str, float]:
    count, black, index = np.abs(errors).T
    figures = {
        "count_error_percent": count.mean(),
        "black_share_error_points": black.mean(),
        "share_of_plates_within_5_points": np.mean(black.round(6) <= 5),
        "index_error": index.mean(),
    }
    return {name: round(float(value), 2) for name, value in figures.items()}
