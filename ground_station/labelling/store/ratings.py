"""Compactness ratings, in ratings.csv. The page has the column `rating`, and leaves other raters' alone."""

from collections.abc import Sequence

from edge.survey import SUFFIX
from ground_station.compactness import BUNCH_HEADINGS, PHOTO_HEADINGS, RATINGS_FILE, read_ratings
from ground_station.labelling.pictures.picture import Picture
from ground_station.labelling.store.folder import DataFolder
from ground_station.labelling.store.table import Columns, Record, Table, name_cell
from ground_station.labels import parse_number, photo_key

ON_BOARD = 0  # the number of a photo's one cluster against a board, for which the file has an empty cell

Rating = tuple[int, float]  # the bunch's number, and its OIV 204 class


def rated_bunches(folder: DataFolder) -> dict[str, set[int]]:
    """By any rater, under the `photo_key` of the photo or thumbnail."""
    path = folder.named(RATINGS_FILE)
    rated: dict[str, set[int]] = {}
    for each in read_ratings(path) if path.exists() else []:
        number = each.name.number or ON_BOARD
        rated.setdefault(_key(each.name.photo, each.name.survey, number), set()).add(number)
    return rated


def read_own_ratings(folder: DataFolder, picture: Picture) -> list[Rating]:
    table, columns = _open(folder)
    ratings = {
        _number(record): parse_number(record["rating"], RATINGS_FILE)
        for record in table.records(columns)
        if record["rating"][:1].isdigit() and _is_of(record, picture)
    }
    return list(ratings.items())


def change_ratings(
    folder: DataFolder, picture: Picture, add: Sequence[Rating], remove: Sequence[Rating]
) -> None:
    table, columns = _open(folder)
    numbers = {number for number, _ in (*add, *remove)}
    table.clear(columns, "rating", lambda record: _is_of(record, picture) and _number(record) in numbers)
    where = (
        {"survey": name_cell(picture.bunch.survey_id)}
        if picture.bunch
        else {"image": name_cell(picture.name)}
    )
    for number, rating in add:
        table.add(columns, where | {"bunch": str(number or ""), "rating": f"{rating:g}"})
    table.save(folder)


def _open(folder: DataFolder) -> tuple[Table, Columns]:
    table = Table(folder.named(RATINGS_FILE), {"image": (*PHOTO_HEADINGS, "survey", *BUNCH_HEADINGS)})
    # A column headed compactness holds the ratings only where no other does, so a new one would hide it.
    plain = not any(each.startswith(("rating", "rater ", "oiv", "compactness_sd")) for each in table.headings)
    columns: Columns = {"image": PHOTO_HEADINGS, "survey": (), "bunch": BUNCH_HEADINGS}
    return table, columns | {"rating": ("compactness",) if plain else ()}


def _number(record: Record) -> int:
    return int(parse_number(record["bunch"], RATINGS_FILE)) if record["bunch"] else ON_BOARD


def _is_of(record: Record, picture: Picture) -> bool:
    photo = None if record["survey"] else record["image"]
    return _key(photo, record["survey"], _number(record)) == photo_key(picture.name)


def _key(photo: str | None, survey: str | None, number: int) -> str:
    return photo_key(photo or f"{(survey or '').removesuffix(SUFFIX)} bunch {number}")
