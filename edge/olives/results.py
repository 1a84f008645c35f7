"""The ripeness of a photo or a lot: fruit counts, and the Jaén maturity index (their mean class)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

SKIN_CLASS_NAMES = ("0", "1", "2", "3", "4+")
FULL_CLASSES = 8
FLESH_NOTE = (
    "Classes 5 to 7 differ only in the flesh, which a photo cannot show: black fruit count as 4. "
    "For the full index, cut fruit open and give --hand-counts."
)
Z_95 = 1.96


class MaturityIndex(NamedTuple):
    """The index with its 95% interval. All None where there is no fruit."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def jaen_index(counts: Sequence[int]) -> MaturityIndex:
    """`counts` is by class from 0. The interval is that of a random sample; misread fruit are not in it."""
    if not sum(counts):
        return MaturityIndex()
    classes = np.arange(len(counts))
    value = np.average(classes, weights=counts)
    # After Agresti and Coull: a few imagined fruit keep a sample of one class from seeming certain.
    padded = np.add(counts, Z_95**2 / len(counts))
    mean = np.average(classes, weights=padded)
    margin = Z_95 * np.sqrt(np.average((classes - mean) ** 2, weights=padded) / padded.sum())
    bounds = np.clip([min(value, mean - margin), max(value, mean + margin)], 0, classes[-1])
    return MaturityIndex(*(round(float(each), 3) for each in (value, *bounds)))


@dataclass(frozen=True, kw_only=True)
class Ripeness:
    """A photo's or a lot's result. None is what could not be measured, or was not stated."""

    image: str | None  # None for a lot
    lot: str | None
    cultivar: str | None
    photos: int
    fruit: int
    green: int
    purple: int
    black: int
    classes: tuple[int, ...]  # fruit of Jaén classes 0, 1, 2, 3 and 4+
    black_share: float | None
    black_share_by_colour: float | None
    maturity_index: float | None
    index_low: float | None
    index_high: float | None
    calibrated: bool
    calibrated_by: str | None = None  # the photo whose chart was used
    hand_counts: tuple[int, ...] | None = None  # fruit of classes 0 to 7
    full_index: float | None = None
    full_index_low: float | None = None
    full_index_high: float | None = None
    utc_ns: int | None = None
    camera_time: str | None = None
    lat: float | None = None
    lon: float | None = None


def from_classes(classes: Sequence[int]) -> dict:
    """The fields of a `Ripeness` that follow from its counts."""
    return {
        "fruit": sum(classes),
        "green": sum(classes[:2]),
        "purple": sum(classes[2:4]),
        "black": classes[4],
        "classes": tuple(classes),
        **dict(zip(("maturity_index", "index_low", "index_high"), jaen_index(classes), strict=True)),
    }


class Lot:
    """Adds photos up. Each fruit counts once, whichever photo it is in and however large it looks there."""

    def __init__(
        self, name: str | None, cultivar: str | None, hand_counts: Sequence[int] | None = None
    ) -> None:
        self._fields: dict = {
            "image": None,
            "lot": name,
            "cultivar": cultivar,
            "photos": 0,
            "calibrated": False,
        }
        if hand_counts:
            names = "hand_counts", "full_index", "full_index_low", "full_index_high"
            self._fields.update(zip(names, (tuple(hand_counts), *jaen_index(hand_counts)), strict=True))
        self._classes = np.zeros(5, int)
        self._shares = {"black_share": np.zeros(2), "black_share_by_colour": np.zeros(2)}  # sum, weight

    def add(self, photo: Ripeness) -> None:
        """Count a photo in. The lot's time and place are those of the first photo that has them."""
        fields = self._fields
        fields["photos"] += 1
        fields["calibrated"] = photo.calibrated and (fields["calibrated"] or not self._classes.any())
        self._classes += photo.classes
        for name, total in self._shares.items():
            if (share := getattr(photo, name)) is not None:
                total += share * photo.fruit, photo.fruit
        for name in "utc_ns", "camera_time", "lat", "lon":
            if fields.get(name) is None:
                fields[name] = getattr(photo, name)

    def total(self) -> Ripeness:
        shares: dict = {
            name: round(float(total / weight), 4) if weight else None
            for name, (total, weight) in self._shares.items()
        }
        return Ripeness(**self._fields, **shares, **from_classes(self._classes.tolist()))
