"""What the maps need of a survey file, as arrays."""

import sqlite3
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from edge.placing import Mount, Placer, Viewpoint, apart_m, row_ends
from edge.survey import MOSTLY_UNFAMILIAR, Selection, Unreadable
from firmware_bridge.pose import Pose, Quality
from ground_station.maps.doubts import UNFAMILIAR, code_sql
from ground_station.maps.olives import read_lots
from ground_station.maps.results import OliveLot, Survey

_STEEPEST_WALL_VIEW_DEG = 45
_BUNCH = np.dtype(
    [
        *(("id", "i8"), ("frame", "i8"), ("camera", "i2"), ("lon", "f8"), ("lat", "f8"), ("aimed", "?")),
        *(("compactness", "f4"), ("compactness_sd", "f4")),
        *(("area_cm2", "f4"), ("closure", "f4"), ("along_m", "f4"), ("doubt", "u1")),
    ]
)
_VIEW = np.dtype(
    [
        *(("camera", "i2"), ("first_frame", "i8"), ("last_frame", "i8"), ("has_lens", "?"), ("time_s", "f8")),
        *(("utc_s", "f8"), ("from_lon", "f8"), ("from_lat", "f8"), ("to_lon", "f8"), ("to_lat", "f8")),
        *(("geometry", "O"), ("doubt", "u1")),
    ]
)
_SPAN = np.dtype(
    [
        *(("id", "i8"), ("time_s", "f8"), ("from_m", "f8"), ("to_m", "f8"), ("shift_px", "f8")),
        *(("unfamiliar", "?"), ("doubt", "u1")),
    ]
)


class _GeoJsonPoint(msgspec.Struct, tag="Point", gc=False):
    coordinates: tuple[float, float]


class _GeoJsonLine(msgspec.Struct, tag="LineString", gc=False):
    coordinates: list[tuple[float, float]]


class _GeoJsonPolygon(msgspec.Struct, tag="Polygon", gc=False):
    coordinates: tuple[list[tuple[float, float]]]


_decode_shape = msgspec.json.Decoder(_GeoJsonPoint | _GeoJsonLine | _GeoJsonPolygon).decode


@dataclass(frozen=True)
class Views:
    """The log's coverage, less what has no extent or no aim: about a second of one camera's view each."""

    table: np.ndarray  # _VIEW
    from_above: np.ndarray  # a polygon on a level, and not a line along a wall
    corners: np.ndarray  # longitudes and latitudes, one view's after another's
    corner_counts: np.ndarray
    error_m: np.ndarray  # the receiver's, horizontal root mean square


@dataclass(frozen=True)
class Measured:
    """One row, along which the picture's travel has placed the frames."""

    name: str
    length_m: float
    frames: np.ndarray  # _SPAN
    side: int  # of the row that the camera was on, facing along it: −1 left, 1 right


@dataclass(frozen=True)
class Log:
    """What is read of one survey."""

    survey: Survey
    bunches: np.ndarray  # _BUNCH
    views: Views
    lots: list[OliveLot]
    has_fix: bool
    measured: Measured | None
    row_warnings: list[str]

    @property
    def centre(self) -> tuple[float, float] | None:
        """A place in the middle of what was seen."""
        corners = self.views.corners
        if self.measured and not len(corners):
            corners = np.column_stack([self.bunches["lon"], self.bunches["lat"]])[
                np.isfinite(self.bunches["lon"])
            ]
        return tuple(corners[np.argsort(corners[:, 1])[len(corners) // 2]].tolist()) if len(corners) else None


def read_logs(selection: Selection, trust_unfamiliar: bool) -> list[Log]:
    """The selected surveys, oldest first."""
    logs = []
    faults: dict[Path, str] = {}
    for path in selection.paths:
        try:
            with selection.reading(path) as database:
                logs.append(_read(database, path, trust_unfamiliar))
        except Unreadable as error:
            faults |= error.faults
    if faults:
        raise Unreadable(faults)
    return sorted(logs, key=lambda log: (log.survey.utc_ns, log.survey.id))


def _read(database: sqlite3.Connection, path: Path, trust_unfamiliar: bool) -> Log:
    name, kind, block, utc_ns, created_utc_ns, unreliable, calibrated, cameras, has_fix = database.execute(
        "SELECT id, kind, block,"
        " ifnull((SELECT utc_ns FROM frames WHERE utc_ns NOT NULL ORDER BY id LIMIT 1),"
        " (SELECT min(time_ns) FROM events WHERE kind = 'local_start')), created_utc_ns,"
        " unreliable, compactness_calibrated, (SELECT count(*) FROM cameras),"
        " EXISTS (SELECT 1 FROM frames WHERE lat NOT NULL) FROM survey"
    ).fetchone()
    timed, utc_ns = utc_ns is not None, created_utc_ns if utc_ns is None else utc_ns
    (row,) = database.execute("SELECT row_name FROM survey").fetchone()
    survey = Survey(path, name, kind, block, utc_ns, bool(unreliable), bool(calibrated), timed, row)
    camera = (
        "(SELECT camera_id FROM frames WHERE id = frame_id)" if cameras > 1 else "(SELECT id FROM cameras)"
    )
    bunches = database.execute(
        f"SELECT id, frame_id, {camera}, lon, lat, placement IS NOT 'vehicle', compactness, compactness_sd,"
        f" {np.pi / 4} * width_cm * length_cm, closure, along_m, {code_sql('doubt')} FROM bunches ORDER BY id"
    )
    try:
        views = _read_views(database, utc_ns / 1e9, trust_unfamiliar)
        warnings = [
            each for (each,) in database.execute("SELECT detail FROM events WHERE kind = 'row_warning'")
        ]
        logged = np.fromiter(bunches, _BUNCH), views, read_lots(database), bool(has_fix)
        # With no name, a mount shows better which row it is.
        measured = _read_measured(database, trust_unfamiliar) if row or not len(views.table) else None
        return Log(survey, *logged, measured, warnings)
    except (ValueError, TypeError, KeyError) as error:
        raise sqlite3.DataError(f"it holds a value that Rowscout does not write ({error})") from error


def _read_measured(database: sqlite3.Connection, trust_unfamiliar: bool) -> Measured | None:
    name, length_m = database.execute("SELECT row_name, row_length_m FROM survey").fetchone()
    if name is None and not row_ends(database):
        return None
    rows = database.execute(
        f"SELECT id, time_ns / 1e9, from_m, to_m, ifnull(shift_x_px, 0), ifnull(unreliable, 0),"
        f" {code_sql('doubt')} FROM frames WHERE from_m NOT NULL ORDER BY id"
    )
    frames = np.fromiter(rows, _SPAN)
    if not len(frames):
        return None
    if not trust_unfamiliar:  # by the second, as for coverage
        second = (frames["time_s"] - frames["time_s"][0]).astype(int).clip(0)
        mostly = 2 * np.bincount(second, frames["unfamiliar"]) > np.bincount(second)
        frames["doubt"][mostly[second] & (frames["doubt"] == 0)] = UNFAMILIAR
    if length_m is None:
        length_m = apart_m(*row_ends(database))
    looks_right = (frames["shift_px"].sum() > 0) == (frames["from_m"][-1] > frames["from_m"][0])
    return Measured(name or "unnamed", length_m, frames, -1 if looks_right else 1)


def _read_views(database: sqlite3.Connection, start_utc_s: float, trust_unfamiliar: bool) -> Views:
    # A stray unfamiliar frame casts no doubt, and its bunches count: its neighbours saw the same ground.
    unfamiliar = "0" if trust_unfamiliar else f"iif({MOSTLY_UNFAMILIAR}, {UNFAMILIAR}, 0)"
    rows = database.execute(
        "SELECT c.camera_id, c.first_frame_id, c.last_frame_id, c.placement = 'bunch',"
        " a.time_ns / 2e9 + b.time_ns / 2e9, ifnull(a.utc_ns / 1e9, ?),"
        f" a.lon, a.lat, b.lon, b.lat, c.geometry, max({code_sql('c.doubt')}, {unfamiliar})"
        " FROM coverage c CROSS JOIN frames a ON a.id = c.first_frame_id"
        " CROSS JOIN frames b ON b.id = c.last_frame_id WHERE c.placement != 'vehicle'",
        (start_utc_s,),
    )
    table = np.fromiter(rows, _VIEW)
    table = table[np.lexsort((table["first_frame"], table["camera"]))]
    shapes = list(map(_decode_shape, table["geometry"]))
    table["geometry"] = None
    from_above = np.array([type(shape) is _GeoJsonPolygon for shape in shapes], bool)
    lines = np.array([type(shape) is _GeoJsonLine for shape in shapes], bool)
    # With no lens, a line is the path of the middle of the view: on a level, its width is unknown.
    usable = from_above | lines & (table["has_lens"] | np.isin(table["camera"], _facing_walls(database)))
    outlines = [
        shape.coordinates[0][:-1]
        if type(shape) is _GeoJsonPolygon
        else [shape.coordinates[0], shape.coordinates[-1]]
        for shape in map(shapes.__getitem__, np.flatnonzero(usable).tolist())
    ]
    corners = np.fromiter(chain.from_iterable(chain.from_iterable(outlines)), float).reshape(-1, 2)
    counts = np.fromiter(map(len, outlines), int)
    table = table[usable]
    return Views(table, from_above[usable], corners, counts, _receiver_errors_m(database, table["time_s"]))


def _facing_walls(database: sqlite3.Connection) -> list[int]:
    rows = database.execute("SELECT id, mount FROM cameras")
    mounts = {camera: msgspec.json.decode(text, type=Mount) for camera, text in rows}
    return [
        camera
        for camera, mount in mounts.items()
        if mount.distance_m is not None and mount.tilt_deg <= _STEEPEST_WALL_VIEW_DEG
    ]


def _receiver_errors_m(database: sqlite3.Connection, times_s: np.ndarray) -> np.ndarray:
    (fixes,) = database.execute("SELECT ifnull(max(id), 0) FROM fixes").fetchone()
    if not (fixes and len(times_s)):
        return np.full(len(times_s), _receiver_error_m(None, None, None))
    rows = database.execute(
        "WITH RECURSIVE some (id) AS (SELECT 1 UNION ALL SELECT id + :step FROM some WHERE id < :fixes)"
        " SELECT time_ns / 1e9, quality, round(hdop, 1), round(error_m, 2)"
        " FROM some CROSS JOIN fixes USING (id)",
        {"step": max(1, 3 * fixes // len(times_s)), "fixes": fixes},
    )
    return np.interp(times_s, *np.array(sorted((row[0], _receiver_error_m(*row[1:])) for row in rows)).T)


@lru_cache(maxsize=4096)
def _receiver_error_m(quality: Quality | None, hdop: float | None, error_m: float | None) -> float:
    """The horizontal error that placing states for such a fix, with the vehicle at rest."""
    pose = Pose(0, 0.0, 0.0, quality=quality, hdop=hdop, error_m=error_m)
    return (
        Placer(Mount(), "gnss").place(Viewpoint(pose, None, (1, 1)), (0, 0, 1, 1)).position_error_m or 0
    ) / 2
