"""Clicks, in points.csv."""

from collections.abc import Sequence

from firmware_bridge.errors import RowscoutError
from ground_station.labelling.kinds import Kind
from ground_station.labelling.store.folder import DataFolder
from ground_station.labelling.store.table import Record, Table, name_cell
from ground_station.labels import (
    COLUMNS,
    GRAPE_CLASSES,
    Click,
    Vocabulary,
    parse_number,
    photo_key,
    read_points,
)
from ground_station.olives import OLIVE_CLASSES

POINTS_FILE = "points.csv"
MAX_POINTS = 10_000

Point = tuple[float, float, str]


def vocabulary(kind: Kind) -> Vocabulary:
    return OLIVE_CLASSES if kind == "olives" else GRAPE_CLASSES


def read_clicks(folder: DataFolder, kind: Kind) -> dict[str, list[Click]]:
    """By `photo_key`."""
    path = folder.named(POINTS_FILE)
    try:
        named = read_points(path, vocabulary(kind)) if path.exists() else {}
    except RowscoutError as error:
        if _reads_as(folder, "grapes" if kind == "olives" else "olives"):
            raise RowscoutError(
                f"This folder holds clicks on {'grapes' if kind == 'olives' else 'olives'}. "
                "For the other crop, start again with another --data folder."
            ) from error
        raise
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
    """A pixel has one class, so making a change twice is the same as making it once."""
    if sum(map(len, read_clicks(folder, kind).values())) + len(add) - len(remove) > MAX_POINTS and add:
        raise RowscoutError(f"A folder holds at most {MAX_POINTS:,} clicks, and a few hundred are enough.")
    places, key = {(x, y) for x, y, _ in (*add, *remove)}, photo_key(name)

    def changed(record: Record) -> bool:
        place = parse_number(record["x"], POINTS_FILE), parse_number(record["y"], POINTS_FILE)
        return place in places and photo_key(record["image"]) == key

    table = Table(folder.named(POINTS_FILE), COLUMNS)
    table.drop(COLUMNS, changed)
    for x, y, label in add:
        table.add(COLUMNS, {"image": name_cell(name), "x": f"{x:.10g}", "y": f"{y:.10g}", "class": label})
    table.save(folder)
