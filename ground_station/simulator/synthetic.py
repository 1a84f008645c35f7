"""Survey files of any size, written straight from a block's truth with nothing rendered."""

import json
import math
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge.images import to_jpeg
from edge.survey import SCHEMA, SUFFIX, CameraRow, SurveyRow, store
from ground_station.simulator.block import Block
from ground_station.simulator.cluster import draw_cluster
from ground_station.simulator.receiver import drift_m
from ground_station.simulator.route import Leg, Route, one_side
from ground_station.simulator.scenario import RTK, Receiver
from ground_station.simulator.simulation import NIGHT_UTC_S

_DISTANCE_M = 1.2
_HALF_VIEW_M = 0.69
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Outing:
    """How a block is surveyed."""

    seed: int = 1000
    legs: Sequence[Leg] | None = None  # by default, one side of every row
    receiver: Receiver = RTK
    swath_m: float | None = None  # looking straight down from above each leg's row, over this width
    two_cameras: bool = False  # the second looks left, at the next row
    visible: float = 1.0  # each bunch's chance of being counted on a pass
    speed_mps: float = 1.4
    fps: float = 10.0
    day: float = 0.0  # after the simulator's first night
    thumbnails: int = 20_000  # at most, evenly spread
    device: str = "simulator"


def block_of(bunches: int, seed: int = 1000) -> Block:
    """A roughly square block with about this many bunches, patches of density, a gap and a tight patch."""
    length_m = min(max(math.sqrt(bunches / 4 * 2.5), 10), 250)
    rows = max(1, round(bunches / 4 / length_m))
    return Block(
        seed,
        rows=rows,
        length_m=bunches / 4 / rows,
        pattern="patches",
        gaps=((rows // 3, 0.4 * length_m, 0.4 * length_m + 6),),
        tight_patches=((0.7 * length_m, 1.5 * rows, length_m / 8),),
    )


def write_survey(folder: Path, block: Block, outing: Outing | None = None) -> Path:
    """The same arguments give the same file. It has one detection for each bunch, and no rating inputs."""
    outing = outing or Outing()
    drive = _SurveyTables(block, outing)
    name = f"synthetic-{block.seed}-{outing.seed}-{drive.tag:08x}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (name + SUFFIX)
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;" + SCHEMA)
        with database:
            made_by = (outing.device, "rowscout simulator", drive.start_ns, True, "{}", "synthetic", "{}")
            store(
                database,
                [SurveyRow(name, "grapes", block.name, *made_by, "gnss", 2.0, False), *drive.cameras()],
            )
            _insert(database, "fixes", drive.fixes())
            _insert(database, "frames", drive.frames())
            _insert(database, "coverage", drive.coverage())
            _insert(database, "bunches", drive.bunches())
            boxes = "frame_id, track, x0, y0, x1, y1, score"
            database.execute(f"INSERT INTO detections ({boxes}) SELECT {boxes} FROM bunches")
            _add_thumbnails(database, outing.thumbnails)
            database.execute("UPDATE survey SET unreliable = 0, ending = 'finished'")
    return path


def counted_fruit(block: Block, outing: Outing) -> tuple[np.ndarray, np.ndarray]:
    """For each bunch of that survey, in order of id: its index in `block.fruit`, and the leg that saw it."""
    index, _, _, legs = _SurveyTables(block, outing).sightings()
    return index, legs


class _SurveyTables:
    """The tables of one outing, as columns. A column is an array, or one value for every row."""

    def __init__(self, block: Block, outing: Outing) -> None:
        self._block, self._outing = block, outing
        self._legs = tuple(outing.legs or one_side(range(block.rows)))
        self._right_m = 0.0 if outing.swath_m else _DISTANCE_M
        self._looks_m = [self._right_m] + [self._right_m - block.row_spacing_m] * outing.two_cameras
        self._route = Route(block, self._legs, self._right_m, outing.speed_mps)
        self.tag = zlib.crc32(repr((block, outing)).encode())
        self._rng = np.random.default_rng([block.seed, outing.seed, 12])
        self.start_ns = round(NIGHT_UTC_S + 86_400 * outing.day) * 10**9
        self._fix_times_s = np.arange(0, self._route.duration_s + 1, 1 / outing.receiver.rate_hz)
        self._errors_m = drift_m(self._rng, self._fix_times_s, outing.receiver) @ (1, 1j)
        self._frame_times_s = np.arange(0, self._route.duration_s, 1 / outing.fps)

    def cameras(self) -> list[CameraRow]:
        mounts: list[dict[str, Any]] = [
            {"side": "right" if look_m > 0 else "left", "distance": abs(look_m), "hfov": 60}
            for look_m in self._looks_m
        ]
        if self._outing.swath_m:
            mounts = [{"pan_deg": 0, "tilt_deg": 90, "distance": 0.87 * self._outing.swath_m, "hfov": 60}]
        return [CameraRow(number, "the simulator", json.dumps(each)) for number, each in enumerate(mounts, 1)]

    def fixes(self) -> dict[str, Any]:
        receiver = self._outing.receiver
        columns = self._placed(self._fix_times_s)
        columns["course_deg"] = columns.pop("heading_deg")
        quality = {"quality": receiver.quality, "satellites": 14, "hdop": 0.9, "error_m": receiver.drift_m}
        return columns | quality | {"speed_mps": self._outing.speed_mps, "after_loss": 0}

    def frames(self) -> dict[str, Any]:
        cameras = len(self._looks_m)
        index = np.arange(cameras * len(self._frame_times_s))
        picture = {"width_px": 720, "height_px": 1280, "unreliable": 0}
        counted = {"camera_id": index % cameras + 1, "number": index // cameras}
        return self._placed(np.repeat(self._frame_times_s, cameras)) | picture | counted

    def coverage(self) -> dict[str, Any]:
        cameras, swath_m = len(self._looks_m), self._outing.swath_m
        last = len(self._frame_times_s) - 1
        marks = np.append(np.arange(0, last, max(1, round(self._outing.fps))), last)
        plane_m, ahead = self._reported(self._frame_times_s[marks])
        ahead = ahead * np.exp(1j * np.random.default_rng(self.tag).normal(0, 0.02, len(marks)))
        geometries = []
        for look_m in self._looks_m:
            starts, ends = (plane_m + ahead * (way * _HALF_VIEW_M + 1j * look_m) for way in (-1, 1))
            if swath_m:
                half = 0.5j * swath_m * ahead
                corners = [(starts + half)[:-1], (ends + half)[1:], (ends - half)[1:], (starts - half)[:-1]]
                kind, points = "Polygon", np.stack([*corners, corners[0]], axis=1)[:, None]
            else:
                kind, points = "LineString", np.stack([starts[:-1], ends[1:]], axis=1)
            shapes = self._block.lon_lat(points).round(8).tolist()
            geometries.append(
                [msgspec.json.encode({"type": kind, "coordinates": s}).decode() for s in shapes]
            )
        camera = np.tile(np.arange(1, cameras + 1), len(marks) - 1)
        return {
            "camera_id": camera,
            "first_frame_id": np.repeat(marks[:-1], cameras) * cameras + camera,
            "last_frame_id": np.repeat(marks[1:], cameras) * cameras + camera,
            "placement": "bunch",
            "geometry": np.array(geometries, object).T.ravel(),
        }

    def bunches(self) -> dict[str, Any]:
        block, fruit, rng = self._block, self._block.fruit, self._rng
        index, times_s, camera, _ = self.sightings()
        count = len(index)
        frame = np.rint(times_s * self._outing.fps).astype(int).clip(0, len(self._frame_times_s) - 1)
        plane_m = block.plane_m(fruit.along_m[index], fruit.row[index] * block.row_spacing_m)
        plane_m += np.interp(times_s, self._fix_times_s, self._errors_m) + rng.normal(0, 0.05, (count, 2)) @ (
            1,
            1j,
        )
        lon, lat = block.lon_lat(plane_m).T
        shown = rng.uniform(0.8, 1.05, (2, count))
        width_cm, length_cm = fruit.width_cm[index] * shown[0], fruit.length_cm[index] * shown[1]
        rated = rng.random(count) < 0.85
        compactness = np.clip(fruit.compactness[index] + rng.normal(0, 0.5, count), 1, 9)
        return {
            "frame_id": frame * len(self._looks_m) + camera,
            "track": np.arange(count),
            **{
                "x0": 330,
                "y0": 600,
                "x1": np.rint(330 + 5.2 * width_cm),
                "y1": np.rint(600 + 5.2 * length_cm),
            },
            **{"score": 0.8, "sightings": 8, "unreliable": 0, "placement": "bunch", "lat": lat, "lon": lon},
            "compactness": np.where(rated, compactness, np.nan),  # SQLite stores NaN as NULL
            "compactness_sd": np.where(rated, 0.5, np.nan),
            "not_rated": np.array(["hidden", None])[rated.astype(int)],
            "closure": 0.6 + 0.04 * compactness,
            "position_error_m": 2 * math.hypot(self._outing.receiver.drift_m, 0.11),
            "width_cm": width_cm,
            "length_cm": length_cm,
        }

    def sightings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """In order of time: the index in the block's fruit, the time, the camera and the leg."""
        block, fruit, swath_m = self._block, self._block.fruit, self._outing.swath_m
        starts = np.searchsorted(fruit.row, np.arange(block.rows + 1))
        reach = int((swath_m or 0) / 2 / block.row_spacing_m)
        parts = []
        for leg, (row, forward) in enumerate(self._legs):
            for camera in range(1, len(self._looks_m) + 1):
                middle = row if camera == 1 else row + (-1 if forward else 1)
                first, last = np.clip([middle - reach, middle + reach + 1], 0, block.rows)
                index = np.arange(int(starts[first]), int(starts[last]))
                index = index[self._rng.random(len(index)) < self._outing.visible]
                times_s = self._route.passing(leg, fruit.along_m[index])
                parts.append((index, times_s, np.full(len(index), camera), np.full(len(index), leg)))
        index, times_s, cameras, legs = map(np.hstack, zip(*parts, strict=True))
        times_s += self._rng.uniform(-0.4, 0.4, len(index)) / self._outing.speed_mps
        order = np.argsort(times_s)
        return index[order], times_s[order], cameras[order], legs[order]

    def _reported(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moments = self._route.at(times_s)
        return moments.plane_m + np.interp(times_s, self._fix_times_s, self._errors_m), moments.ahead

    def _placed(self, times_s: np.ndarray) -> dict[str, Any]:
        plane_m, ahead = self._reported(times_s)
        lon, lat = self._block.lon_lat(plane_m).T
        times_ns = self.start_ns + np.rint(times_s * 1e9).astype(np.int64)
        heading_deg = np.angle(ahead, deg=True) % 360
        return {"time_ns": times_ns, "utc_ns": times_ns, "lat": lat, "lon": lon, "heading_deg": heading_deg}


def _insert(database: sqlite3.Connection, table: str, columns: dict[str, Any]) -> None:
    arrays = {name: each for name, each in columns.items() if isinstance(each, np.ndarray)}
    values = ", ".join("?" if name in arrays else repr(each) for name, each in columns.items())
    for first in range(0, len(next(iter(arrays.values()))), _BATCH_ROWS):
        rows = zip(*(each[first : first + _BATCH_ROWS].tolist() for each in arrays.values()), strict=True)
        database.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({values})", rows)


def _add_thumbnails(database: sqlite3.Connection, most: int) -> None:
    """One picture for each step of the rating."""
    if not most:
        return
    (count,) = database.execute("SELECT count(*) FROM bunches").fetchone()
    rng = np.random.default_rng(0)
    database.execute("CREATE TEMP TABLE pictures (rating INTEGER PRIMARY KEY, jpeg BLOB)")
    for rating in range(1, 10):
        jpeg = to_jpeg(draw_cluster(rng, (9 - rating) / 8, 7).pixels, 75)
        database.execute("INSERT INTO pictures VALUES (?, ?)", (rating, jpeg))
    database.execute(
        "INSERT INTO thumbnails SELECT id, jpeg FROM bunches CROSS JOIN pictures"
        " WHERE id % ? = 0 AND rating = CAST(round(ifnull(compactness, 5)) AS INTEGER)",
        (math.ceil(count / most),),
    )
