"""Editing points.csv and ratings.csv, and keeping the rows and columns that others put in them.

In ratings.csv the page has the column `rating`, and leaves other raters' alone.
"""

import csv
import io
from collections.abc import Callable, Sequence
from pathlib import Path

from edge.numerals import parse_number
from edge.survey import SUFFIX
from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import CROPS, Kind
from ground_station.labelling.store.folder import DataFolder
from ground_station.labels import (
    BUNCH_HEADINGS,
    COLUMNS,
    GRAPE_CLASSES,
    OLIVE_CLASSES,
    PHOTO_HEADINGS,
    RATINGS_FILE,
    Click,
    SourcePicture,
    Vocabulary,
    as_text,
    photo_key,
    read_points,
    read_ratings,
    read_rows,
)

Record = dict[str, str]
Columns = dict[str, tuple[str, ...]]

POINTS_FILE = "points.csv"
MAX_POINTS = 10_000
VINE_LABELS = "labels", "drafts", "masks", RATINGS_FILE

Point = tuple[float, float, str]

ON_BOARD = 0  # the number of a photo's one cluster against a board, for which the file has an empty cell

Rating = tuple[int, float]  # the bunch's number, and its OIV 204 class


class CsvTable:
    """A CSV file to edit. It is read anew for each change, so that a spreadsheet's edits are not undone."""

    def __init__(self, path: Path, required: Columns) -> None:
        self.path = path
        rows = list(read_rows(path, required)) if path.exists() else []
        self.headings = [heading for heading, _ in rows[0].headed] if rows else []
        self._rows = [[cell for _, cell in row.headed] for row in rows]
        self._as_read = self._text()

    def records(self, columns: Columns) -> list[Record]:
        places = self._places(columns)
        return [{name: row[place] for name, place in places.items()} for row in self._rows]

    def clear(self, columns: Columns, column: str, chosen: Callable[[Record], bool]) -> None:
        """Drop the chosen rows. One that has cells of other columns loses only its cell in `column`."""
        places = self._places(columns)
        for row, record in zip(self._rows, self.records(columns), strict=True):
            if chosen(record):
                row[places[column]] = ""
                if not any(cell for place, cell in enumerate(row) if place not in places.values()):
                    row.clear()
        self._rows = [row for row in self._rows if row]

    def drop(self, columns: Columns, chosen: Callable[[Record], bool]) -> None:
        pairs = zip(self._rows, self.records(columns), strict=True)
        self._rows = [row for row, record in pairs if not chosen(record)]

    def add(self, columns: Columns, record: Record) -> None:
        cells = {place: record.get(name, "") for name, place in self._places(columns).items()}
        self._rows.append([cells.get(place, "") for place in range(len(self.headings))])

    def save(self, folder: DataFolder) -> None:
        if self._as_read.count("\n") > 1 and self.path.read_bytes() != self._as_read.encode():
            folder.keep_original(self.path)
        folder.write(self.path, self._text())

    def _places(self, columns: Columns) -> dict[str, int]:
        """Columns that the file lacks are added."""
        places = {}
        for name, others in columns.items():
            heading = next((each for each in (name, *others) if each in self.headings), name)
            if heading not in self.headings:
                self.headings.append(heading)
                for row in self._rows:
                    row.append("")
            places[name] = self.headings.index(heading)
        return places

    def _text(self) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([self.headings, *self._rows])
        return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()  # tells Excel


def name_cell(name: str) -> str:
    """A name as a CSV cell. One that would read as a formula gets a folder, which readers ignore."""
    return as_text(f"./{name}" if name.startswith(("=", "+", "-", "@", " ")) else name)


def vocabulary(kind: Kind) -> Vocabulary:
    return OLIVE_CLASSES if kind == "olives" else GRAPE_CLASSES


def click_folder(folder: DataFolder, kind: Kind) -> DataFolder:
    """Where a crop's clicks go. A DATA folder is for one crop, so the second gets its own inside it."""
    own = DataFolder(folder.path(CROPS[kind]))
    if (own.root / POINTS_FILE).exists():
        return own
    if folder.named(POINTS_FILE).exists():
        taken = not _reads_as(folder, kind) and _reads_as(folder, "grapes" if kind == "olives" else "olives")
    else:
        taken = kind == "olives" and any(folder.named(each).exists() for each in VINE_LABELS)
    return own if taken else folder


def read_clicks(folder: DataFolder, kind: Kind) -> dict[str, list[Click]]:
    """The clicks in a `click_folder`, by `photo_key`."""
    path = folder.named(POINTS_FILE)
    named = read_points(path, vocabulary(kind)) if path.exists() else {}
    clicks: dict[str, list[Click]] = {}
    for name, each in named.items():
        clicks.setdefault(photo_key(name), []).extend(each)
    return clicks


def _reads_as(folder: DataFolder, kind: Kind) -> bool:
    try:
        read_points(folder.named(POINTS_FILE), vocabulary(kind))
    except RowscoutError:
        return False
    return True


def change_points(
    folder: DataFolder, kind: Kind, name: str, add: Sequence[Point], remove: Sequence[Point]
) -> None:
    """Add and remove clicks. A pixel has one class, so a repeated change has no further effect."""
    if sum(map(len, read_clicks(folder, kind).values())) + len(add) - len(remove) > MAX_POINTS and add:
        raise RowscoutError(f"A folder holds at most {MAX_POINTS:,} clicks, and a few hundred are enough.")
    places, key = {(x, y) for x, y, _ in (*add, *remove)}, photo_key(name)

    def changed(record: Record) -> bool:
        place = parse_number(record["x"], POINTS_FILE), parse_number(record["y"], POINTS_FILE)
        return place in places and photo_key(record["image"]) == key

    table = CsvTable(folder.named(POINTS_FILE), COLUMNS)
    table.drop(COLUMNS, changed)
    for x, y, label in add:
        table.add(COLUMNS, {"image": name_cell(name), "x": f"{x:.10g}", "y": f"{y:.10g}", "class": label})
    table.save(folder)


def rated_bunches(folder: DataFolder) -> dict[str, set[int]]:
    """The bunches that any rater has rated, under the `photo_key` of the photo or thumbnail."""
    path = folder.named(RATINGS_FILE)
    rated: dict[str, set[int]] = {}
    for each in read_ratings(path) if path.exists() else []:
        number = each.name.number or ON_BOARD
        rated.setdefault(_key(each.name.photo, each.name.survey, number), set()).add(number)
    return rated


def read_own_ratings(folder: DataFolder, picture: SourcePicture) -> list[Rating]:
    table, columns = _open(folder)
    ratings = {
        _number(record): parse_number(record["rating"], RATINGS_FILE)
        for record in table.records(columns)
        if record["rating"][:1].isdigit() and _is_of(record, picture)
    }
    return list(ratings.items())


def change_ratings(
    folder: DataFolder, picture: SourcePicture, add: Sequence[Rating], remove: Sequence[Rating]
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


def _open(folder: DataFolder) -> tuple[CsvTable, Columns]:
    table = CsvTable(folder.named(RATINGS_FILE), {"image": (*PHOTO_HEADINGS, "survey", *BUNCH_HEADINGS)})
    # A column headed compactness holds the ratings only where no other does, so a new one would hide it.
    plain = not any(each.startswith(("rating", "rater ", "oiv", "compactness_sd")) for each in table.headings)
    columns: Columns = {"image": PHOTO_HEADINGS, "survey": (), "bunch": BUNCH_HEADINGS}
    return table, columns | {"rating": ("compactness",) if plain else ()}


def _number(record: Record) -> int:
    return int(parse_number(record["bunch"], RATINGS_FILE)) if record["bunch"] else ON_BOARD


def _is_of(record: Record, picture: SourcePicture) -> bool:
    photo = None if record["survey"] else record["image"]
    return _key(photo, record["survey"], _number(record)) == photo_key(picture.name)


def _key(photo: str | None, survey: str | None, number: int) -> str:
    return photo_key(photo or f"{(survey or '').removesuffix(SUFFIX)} bunch {number}")
