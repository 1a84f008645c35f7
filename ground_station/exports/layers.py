"""What can be exported from a survey, as queries that every format shares."""

from dataclasses import dataclass
from typing import Literal

from edge.survey import MOSTLY_UNFAMILIAR, TABLES

Kind = Literal["number", "count", "flag", "time", "word", "text"]  # text is the user's own; a word is ours


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    kind: Kind = "number"


@dataclass(frozen=True)
class Layer:
    source: str  # FROM and ORDER BY; `s` is the survey
    columns: tuple[Column, ...]
    point_of: str | None = None  # the table with lat and lon
    geometry: str | None = None  # or else, a column of GeoJSON
    shape: str = "Point"  # as GDAL names it


def _time(table: str) -> Column:
    utc = f"strftime('%Y-%m-%dT%H:%M:%fZ', 2440587.5 + (({table}.utc_ns + 500000) / 1000000) / 86400000.0)"
    return Column("time", utc, "time")


def _logged(table: str, *names: str) -> list[Column]:
    """Columns of a table, with the kind and rounding that the survey format declares."""
    declared, fields = {column.name: column for column in TABLES[table].columns}, []
    for column in map(declared.__getitem__, names):
        sql = f"{_ALIASES[table]}.{column.name}"
        sql = sql if column.digits is None else f"round({sql}, {column.digits})"
        fields.append(Column(column.name, sql, "word" if column.word else _KINDS[column.kind]))
    return fields


def _added(table: str) -> list[Column]:
    """Every column that came after format 1. They go last, so that the others keep their places."""
    return _logged(table, *(column.name for column in TABLES[table].added_after(1) if column.kind in _KINDS))


def _unreliable(unfamiliar: str, table: str) -> Column:
    """In a scene that is mostly unfamiliar, the frames that pass for familiar are no safer."""
    return Column(
        "unreliable", f"CASE WHEN s.unreliable OR {table}.doubt NOT NULL THEN 1 ELSE {unfamiliar} END", "flag"
    )


_ALIASES = {"survey": "s", "fixes": "x", "frames": "f", "bunches": "b", "coverage": "c", "olive_lots": "l"}
_KINDS: dict[type, Kind] = {float: "number", int: "count", bool: "flag", str: "text"}
_SURVEY = (Column("survey", "s.id", "text"), *_logged("survey", "block"))
(_SIMULATED,) = _logged("survey", "simulated")
_FRAME = (
    Column("camera", "f.camera_id", "count"),
    Column("frame", "f.number", "count"),
    *_logged("frames", "photo"),
)

SURVEY_LAYERS: dict[str, Layer] = {
    "bunches": Layer(
        "bunches b CROSS JOIN frames f ON f.id = b.frame_id CROSS JOIN survey s ORDER BY b.id",
        (
            *_SURVEY,
            Column("bunch", "b.id", "count"),
            _time("f"),
            *_logged("bunches", "placement", "position_error_m", "compactness", "compactness_sd"),
            *_logged("survey", "compactness_calibrated"),
            *_logged("bunches", "not_rated", "closure", "berries"),
            Column("berry_mm", "round(b.berry_px * 10 * b.width_cm / (b.x1 - b.x0), 1)"),
            *_logged("bunches", "skin_colour", "green_share", "hidden_share", "overlap_share"),
            *_logged("bunches", "width_cm", "length_cm", "score", "sightings"),
            _unreliable("b.unreliable", "b"),
            _SIMULATED,
            *_FRAME,
            *_added("bunches"),
        ),
        point_of="b",
    ),
    "coverage": Layer(
        "coverage c CROSS JOIN frames f ON f.id = c.first_frame_id CROSS JOIN survey s"
        " ORDER BY c.first_frame_id",
        (
            *_SURVEY,
            _time("f"),
            Column("camera", "c.camera_id", "count"),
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
            Column("fruit", "l.class_0 + l.class_1 + l.class_2 + l.class_3 + l.class_4", "count"),
            Column("green", "l.class_0 + l.class_1", "count"),
            Column("purple", "l.class_2 + l.class_3", "count"),
            Column("black", "l.class_4", "count"),
            *_logged("olive_lots", *(f"class_{jaen}" for jaen in range(5))),
            *_logged("olive_lots", "black_share", "maturity_index", "index_low", "index_high", "calibrated"),
            *_logged("olive_lots", "hand_counts", "full_index", "full_index_low", "full_index_high"),
            _SIMULATED,
            *_added("olive_lots"),
        ),
        point_of="l",
    ),
}

SURVEY_FIELDS: dict[str, Kind] = {  # of a SurveySummary
    **{"id": "text", "block": "text", "device": "text", "model": "text", "model_terms": "text"},
    **{"simulated": "flag", "unreliable": "flag", "saw_nothing": "flag", "ending": "word"},
    **{"frames": "count", "bunches": "count"},
}
