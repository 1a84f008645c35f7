"""ratings.csv: a grower's OIV 204 ratings, by one rater or several."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from edge.compactness import HIGHEST, LOWEST
from firmware_bridge.errors import RowscoutError
from ground_station.labels.tables import Row, read_rows

RATINGS_FILE = "ratings.csv"
NUMBERED_BY = "numbered-by"  # beside it, a copy of the detector whose bunch numbers it has
PHOTO_HEADINGS = ("image", "photo", "file", "filename")
BUNCH_HEADINGS = ("bunch", "bunch_id", "bunch id", "bunch number", "cluster", "id")
# "rater" alone holds a rater's name; "rater 2" holds that rater's ratings.
_RATING_HEADING = re.compile(r"(rating|oiv).*|rater[ _-]?(?!name$|id$)[^ _-].*")
_NOT_GIVEN = ("", "-", "na", "n/a")


@dataclass(frozen=True)
class BunchName:
    """A survey's bunch, a photo's bunch, or with no number the one cluster in a photo."""

    survey: str | None
    photo: str | None
    number: int | None


@dataclass(frozen=True)
class RatingRow:
    """One row of ratings.csv."""

    name: BunchName
    rating: float
    where: str


def find_ratings(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.lower() == RATINGS_FILE), None)


def read_ratings(path: Path) -> list[RatingRow]:
    """One for each row that has a rating: the mean of its rating columns."""
    rated = []
    for row in read_rows(path, {"image": (*PHOTO_HEADINGS, "survey", *BUNCH_HEADINGS)}):
        if ratings := _ratings(row):
            rated.append(RatingRow(_name(row), statistics.fmean(ratings), row.where))
    return rated


def _ratings(row: Row) -> list[float]:
    cells = [(heading, cell) for heading, cell in row.headed if _RATING_HEADING.fullmatch(heading)]
    headings = dict(row.headed)
    if not cells and "compactness" in headings and "compactness_sd" not in headings:  # not Rowscout's own
        cells = [("compactness", headings["compactness"])]
    if not cells:
        raise RowscoutError(
            f"{row.where} has no rating column. Head it rating, or rating 1, rating 2 and so on for "
            "several raters."
        )
    ratings = []
    for heading, cell in cells:
        if cell.lower() not in _NOT_GIVEN:
            ratings.append(row.number(heading, cell))
            if not LOWEST <= ratings[-1] <= HIGHEST:
                raise RowscoutError(
                    f"{row.where}: the rating {cell[:40]} is outside 1 to 9. Correct it, or leave the "
                    "cell empty."
                )
    return ratings


def _name(row: Row) -> BunchName:
    cells = dict(row.headed)
    photo, bunch = (
        next((cells[each] for each in headings if each in cells), "")
        for headings in (PHOTO_HEADINGS, BUNCH_HEADINGS)
    )
    number = row.number("bunch", bunch) if bunch else None
    if number is not None and not (number.is_integer() and 1 <= number < 1e12):
        raise RowscoutError(
            f"{row.where}: there is no bunch {bunch[:40]}. Bunches are numbered 1, 2, 3 and on."
        )
    if number is None and (cells.get("survey") or not photo):
        raise RowscoutError(
            f"{row.where} names no bunch. Give the photo and the bunch's number, or the survey and the "
            "bunch's id."
        )
    survey = cells.get("survey") or None
    return BunchName(survey, None if survey else photo or None, None if number is None else int(number))
