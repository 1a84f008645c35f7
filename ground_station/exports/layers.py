"""The layers that can be exported, as SQL queries that every file format shares."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from edge.survey import MOSTLY_UNFAMILIAR, TABLES, Selection
from ground_station.maps import MapOptions

if TYPE_CHECKING:
    from ground_station.maps import Maps

# A text is the user's own, and a word is one of Rowscout's terms.
FieldKind = Literal["number", "count", "flag", "time", "word", "text"]

_BATCH_ROWS = 2000

FieldValues = Mapping[str, tuple[FieldKind, Sequence]]  # the values are Python's own types


@dataclass(frozen=True)
class ExportField:
    name: str
    sql: str
    kind: FieldKind = "number"

    @property
    def text_sql(self) -> str:
        """With a time in ISO 8601, and not in milliseconds since 1970."""
        if self.kind == "time":
            return f"strftime('%Y-%m-%dT%H:%M:%fZ', 2440587.5 + ({self.sql}) / 86400000.0)"
        return self.sql


@dataclass(frozen=True)
class Layer:
    source: str  # FROM and ORDER BY; `s` is the survey
    fields: tuple[ExportField, ...]
    point_of: str | None = None  # the table with lat and lon
    geometry: str | None = None  # or else, a column of GeoJSON
    shape: str = "Point"  # as GDAL names it


def _time(table: str) -> ExportField:
    return ExportField("time", f"({table}.utc_ns + 500000) / 1000000", "time")


def _logged(table: str, *names: str) -> list[ExportField]:
    """Columns of a table, with the kind and rounding that the survey format declares."""
    declared, fields = {column.name: column for column in TABLES[table].columns}, []
    for column in map(declared.__getitem__, names):
        sql = f"{_ALIASES[table]}.{column.name}"
        sql = sql if column.digits is None else f"round({sql}, {column.digits})"
        fields.append(ExportField(column.name, sql, "word" if column.word else _KINDS[column.kind]))
    return fields


def _added(table: str) -> list[ExportField]:
    """Every column that came after format 1. They go last, so that the others keep their places."""
    return _logged(table, *(column.name for column in TABLES[table].added_after(1) if column.kind in _KINDS))


def _unreliable(unfamiliar: str, table: str) -> ExportField:
    """In a scene that is mostly unfamiliar, the frames that pass for familiar are no safer."""
    return ExportField(
        "unreliable", f"CASE WHEN s.unreliable OR {table}.doubt NOT NULL THEN 1 ELSE {unfamiliar} END", "flag"
    )


_ALIASES = {"survey": "s", "fixes": "x", "frames": "f", "bunches": "b", "coverage": "c", "olive_lots": "l"}
_KINDS: dict[type, FieldKind] = {float: "number", int: "count", bool: "flag", str: "text"}
_SURVEY = (ExportField("survey", "s.id", "text"), *_logged("survey", "block"))
(_SIMULATED,) = _logged("survey", "simulated")
_FRAME = (
    ExportField("camera", "f.camera_id", "count"),
    ExportField("frame", "f.number", "count"),
    *_logged("frames", "photo"),
)

_MAPPED_COLUMNS = ("lat", "lon", "along_m")
_PLACED_BUNCHES = (
    "SELECT {}, mapped_row, mapped_vine, weight FROM bunches n LEFT JOIN mapped m ON m.id = n.id".format(
        ", ".join(
            f"ifnull(m.{name}, n.{name}) AS {name}" if name in _MAPPED_COLUMNS else f"n.{name} AS {name}"
            for name in (column.name for column in TABLES["bunches"].columns)
        )
    )
)

SURVEY_LAYERS: dict[str, Layer] = {
    "bunches": Layer(
        f"({_PLACED_BUNCHES}) b CROSS JOIN frames f ON f.id = b.frame_id CROSS JOIN survey s ORDER BY b.id",
        (
            *_SURVEY,
            ExportField("bunch", "b.id", "count"),
            _time("f"),
            *_logged("bunches", "placement", "position_error_m", "compactness", "compactness_sd"),
            *_logged("survey", "compactness_calibrated"),
            *_logged("bunches", "not_rated", "closure", "berries"),
            ExportField("berry_mm", "round(b.berry_px * 10 * b.width_cm / (b.x1 - b.x0), 1)"),
            *_logged("bunches", "skin_colour", "green_share", "hidden_share", "overlap_share"),
            *_logged("bunches", "width_cm", "length_cm", "score", "sightings"),
            _unreliable("b.unreliable", "b"),
            _SIMULATED,
            *_FRAME,
            *_added("bunches"),
            ExportField("row", "ifnull(b.mapped_row, iif(b.along_m NOT NULL, s.row_name, NULL))", "text"),
            ExportField(
                "vine", "ifnull(b.mapped_vine, vine_at(b.along_m, s.row_length_m, s.block))", "count"
            ),
            ExportField("weight", "round(b.weight, 4)"),
        ),
        point_of="b",
    ),
    "coverage": Layer(
        "coverage c CROSS JOIN frames f ON f.id = c.first_frame_id CROSS JOIN survey s"
        " ORDER BY c.first_frame_id",
        (
            *_SURVEY,
            _time("f"),
            ExportField("camera", "c.camera_id", "count"),
            *_logged("coverage", "placement"),
            _unreliable(MOSTLY_UNFAMILIAR, "c"),
            _SIMULATED,
            *_added("coverage"),
        ),
        geometry="c.geometry",
        shape="Unknown",
    ),
    "frames": Layer(
        "frames f CROSS JOIN survey s ORDER BY f.id",
        (
            *_SURVEY,
            *_FRAME,
            _time("f"),
            *_logged("frames", "heading_deg", "blind"),
            _unreliable("f.unreliable", "f"),
            _SIMULATED,
            *_added("frames"),
        ),
        point_of="f",
    ),
    "track": Layer(
        "fixes x CROSS JOIN survey s ORDER BY x.id",
        (
            *_SURVEY,
            _time("x"),
            *_logged("fixes", "altitude_m", "height_m", "speed_mps", "course_deg", "heading_deg"),
            *_logged("fixes", "quality", "error_m"),
            _SIMULATED,
            *_added("fixes"),
        ),
        point_of="x",
    ),
    "lots": Layer(
        "olive_lots l CROSS JOIN survey s"
        " WHERE l.id IN (SELECT max(id) FROM olive_lots GROUP BY lot_number) ORDER BY l.lot_number",
        (
            _SURVEY[0],
            *_logged("olive_lots", "lot", "cultivar"),
            _time("l"),
            *_logged("olive_lots", "camera_time", "photos"),
            ExportField("fruit", "l.class_0 + l.class_1 + l.class_2 + l.class_3 + l.class_4", "count"),
            ExportField("green", "l.class_0 + l.class_1", "count"),
            ExportField("purple", "l.class_2 + l.class_3", "count"),
            ExportField("black", "l.class_4", "count"),
            *_logged("olive_lots", *(f"class_{jaen}" for jaen in range(5))),
            *_logged("olive_lots", "black_share", "maturity_index", "index_low", "index_high", "calibrated"),
            *_logged("olive_lots", "hand_counts", "full_index", "full_index_low", "full_index_high"),
            _SIMULATED,
            *_added("olive_lots"),
        ),
        point_of="l",
    ),
}

SURVEY_FIELDS: dict[str, FieldKind] = {  # of a SurveySummary
    **{"id": "text", "block": "text", "device": "text", "model": "text", "model_terms": "text"},
    **{"simulated": "flag", "unreliable": "flag", "saw_nothing": "flag", "ending": "word"},
    **{"frames": "count", "bunches": "count"},
}


@dataclass(frozen=True)
class LayerReader:
    """A layer's rows, in batches, from one database after another."""

    name: str
    layer: Layer
    databases: Sequence[Callable[[], AbstractContextManager[sqlite3.Connection]]]

    def select(self, cells: Sequence[str]) -> Iterator[list[tuple]]:
        for connect in self.databases:
            with connect() as database:
                rows = database.execute(f"SELECT {', '.join(cells)} FROM {self.layer.source}")
                while batch := rows.fetchmany(_BATCH_ROWS):
                    yield batch

    def columns(self) -> dict[str, np.ndarray]:
        """Of a layer of points. A count or a flag that is somewhere unknown is not of its usual type."""
        places = [ExportField(axis, f"{self.layer.point_of}.{axis}") for axis in ("lat", "lon")]
        fields = [*self.layer.fields, *places]
        parts = [np.array(batch, object) for batch in self.select([field.sql for field in fields])]
        table = np.concatenate([np.empty((0, len(fields)), object), *parts])
        return {field.name: _typed(values, field.kind) for field, values in zip(fields, table.T, strict=True)}


def _typed(values: np.ndarray, kind: FieldKind) -> np.ndarray:
    if kind == "time":
        return np.array(values.tolist(), "datetime64[ms]")
    if kind in ("text", "word"):
        return values.copy()
    numbers = values.astype(float)
    if kind == "number" or np.isnan(numbers).any():
        return np.where(np.isnan(numbers), np.array(None), numbers > 0) if kind == "flag" else numbers
    return numbers.astype(bool if kind == "flag" else int)


def survey_reader(name: str, selection: Selection, options: MapOptions, maps: "Maps | None") -> LayerReader:
    """With `maps`, each bunch also has the row, the vine and the place that they give it."""

    def vine_at(along_m: float | None, row_m: float | None, block: str | None) -> int | None:
        if along_m is None:
            return None
        spacing_m = options.vine_spacing_of(block)
        return int(max(1, min(along_m // spacing_m + 1, round(row_m / spacing_m) if row_m else math.inf)))

    @contextmanager
    def connect(path: Path) -> Iterator[sqlite3.Connection]:
        with selection.reading(path) as database:
            database.create_function("vine_at", 3, vine_at)
            columns = f"id INTEGER PRIMARY KEY, {', '.join(_MAPPED_COLUMNS)}, mapped_row, mapped_vine, weight"
            database.execute(f"CREATE TEMP TABLE mapped ({columns})")
            if maps and name == "bunches":
                database.executemany(
                    "INSERT INTO mapped VALUES (?, ?, ?, ?, ?, ?, ?)", _as_mapped(maps, path)
                )
            yield database

    return LayerReader(name, SURVEY_LAYERS[name], [partial(connect, path) for path in selection.paths])


def _as_mapped(maps: "Maps", path: Path) -> Iterator[tuple]:
    """SQLite stores NaN as NULL."""
    bunches, stretches = maps.bunches, maps.stretches
    own = np.isin(bunches.survey, [index for index, each in enumerate(maps.surveys) if each.path == path])
    stretch = bunches.stretch[own]  # the None that is appended stands for index −1
    rows, vines = (
        np.append(each.astype(object), np.array(None))[stretch]
        for each in (maps.rows.name[stretches.row], stretches.number)
    )
    columns = (
        bunches.id[own],
        bunches.lat[own],
        bunches.lon[own],
        bunches.along_m[own],
        rows,
        vines,
        bunches.weight[own],
    )
    return zip(*(column.tolist() for column in columns), strict=True)


def values_reader(name: str, table: FieldValues, shape: str = "") -> LayerReader:
    """The table has a column `geometry` of GeoJSON, or `lat` and `lon`, or no shape.

    It goes through SQLite so that every format has one way to read.
    """

    @contextmanager
    def connect() -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"CREATE TABLE t ({', '.join(f'[{column}]' for column in table)})")
            rows = zip(*(values for _, values in table.values()), strict=True)
            database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(table))})", rows)
            yield database

    fields = tuple(
        ExportField(column, f"round([{column}], 4)" if kind == "number" else f"[{column}]", kind)
        for column, (kind, _) in table.items()
        if column not in ("geometry", "lat", "lon")
    )
    point_of, geometry = "t" if "lat" in table else None, "geometry" if "geometry" in table else None
    return LayerReader(name, Layer("t", fields, point_of, geometry, shape), [connect])
