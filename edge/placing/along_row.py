"""Placing a survey along one row of known length, by the picture's own travel.

The footage runs from one end of the row to the other. The length is the grower's, or the distance between the
two fixes of a track that has only a start and an end.
"""

import cmath
import math
import sqlite3
from collections import defaultdict
from dataclasses import replace

import numpy as np

from edge.placing.earth import step_between, stepped
from edge.placing.mount import Mount
from edge.placing.placer import Placer
from edge.placing.travel import measure_travel
from edge.survey import read_fixes, rows, store
from firmware_bridge.pose import Pose
from firmware_bridge.track import Track

STOPPED_EARLY = "The survey stopped before the row's end. Survey the whole row again."
_MOST_UNSURE = 0.03  # of the row. It moves a bunch by about half as much
_MOST_DISAGREEMENT = 1.45  # with the mount's scale: past a rough mount, short of there and back
_BUNCH_CM = (2.5, 40.0)  # the least and greatest usual width, with no mount to check the length by
_BARE_END = 0.04  # of the row
_LEAST_LENGTH_M = 2.0
_EDGE_PX = 2  # a box that the frame cuts moves at half speed
_FRAME = np.dtype(
    [("id", "i8"), ("time_ns", "i8"), ("x", "f8"), ("y", "f8"), ("width", "f8"), ("height", "f8")]
)
_FRUIT = """
SELECT frame_id, track, (x0 + x1) / 2.0, (y0 + y1) / 2.0
FROM detections CROSS JOIN frames f ON f.id = frame_id
WHERE camera_id = :camera AND min(x0, y0, width_px - x1, height_px - y1) > :edge
AND track IN (SELECT track FROM bunches JOIN frames g ON g.id = frame_id WHERE g.camera_id = :camera)
ORDER BY frame_id
"""


class _Unknown(Exception):
    """A finding, and then its fix."""


def row_ends(database: sqlite3.Connection) -> list[Pose]:
    """The points of a GPX track that has only a start and an end, too far apart in time to join. Or none.

    A receiver that got only two fixes says nothing of where the row ends.
    """
    is_pair, max_gap_s = database.execute(
        "SELECT position_source = 'gpx' AND (SELECT count(*) FROM fixes) = 2, max_gap_s FROM survey"
    ).fetchone()
    ends = list(read_fixes(database)) if is_pair else []
    return ends if ends and ends[1].time_ns - ends[0].time_ns > max_gap_s * 1e9 else []


def measure_row(database: sqlite3.Connection, camera_id: int, mount: Mount, is_whole: bool) -> Track | None:
    """Log each frame's and bunch's metres along the row, or why they are unknown.

    With the row's two ends, it gives the track between them. `is_whole`: the survey was not cut short.
    """
    length_m, is_reversed = database.execute("SELECT row_length_m, row_reversed FROM survey").fetchone()
    ends = row_ends(database)
    if not (length_m or ends):
        return None
    own = "camera_id = ?", (camera_id,)
    database.execute(f"DELETE FROM events WHERE kind = 'row_warning' AND {own[0]}", own[1])
    database.execute(f"UPDATE frames SET from_m = NULL, to_m = NULL WHERE {own[0]}", own[1])
    database.execute(
        f"UPDATE bunches SET along_m = NULL WHERE frame_id IN (SELECT id FROM frames WHERE {own[0]})", own[1]
    )
    try:
        if not is_whole:
            raise _Unknown(STOPPED_EARLY)
        row = _MeasuredRow(database, camera_id, mount, length_m, ends)
    except _Unknown as warning:
        store(database, [rows.EventRow(None, "row_warning", str(warning), camera_id)])
        return None
    row.log(bool(is_reversed))
    return row.track() if ends else None


class _MeasuredRow:
    def __init__(
        self,
        database: sqlite3.Connection,
        camera_id: int,
        mount: Mount,
        length_m: float | None,
        ends: list[Pose],
    ) -> None:
        self._database, self._camera_id, self._ends = database, camera_id, ends
        self._placer = Placer(mount, "none")
        self._chord = (
            complex(*step_between(ends[0].lat, ends[0].lon, ends[1].lat, ends[1].lon)) if ends else 0j
        )
        self._length_m = length_m or abs(self._chord)
        if self._length_m < _LEAST_LENGTH_M:
            raise _Unknown("The track's start and end are at one place. Give the row's length.")
        query = (
            "SELECT id, time_ns, shift_x_px, shift_y_px, width_px, height_px FROM frames WHERE camera_id = ?"
        )
        self._frames = np.fromiter(
            database.execute(query + " AND blind IS NULL ORDER BY id", (camera_id,)), _FRAME
        )
        shifts = (self._frames["x"] + 1j * self._frames["y"])[1:]
        slide = np.nansum(shifts)
        if not len(shifts) or abs(slide) < self._frames["width"][0]:
            raise _Unknown("The picture did not travel along a row. Point the camera square at the fruit.")
        self._slide = slide / abs(slide)
        self._bunches = database.execute(
            "SELECT b.id, frame_id, x0, y0, x1, y1, b.doubt FROM bunches b JOIN frames f ON f.id = frame_id"
            " WHERE camera_id = ?",
            (camera_id,),
        ).fetchall()
        self._places_m, self._px_per_m = self._travel(shifts)

    def _travel(self, shifts: np.ndarray) -> tuple[np.ndarray, float]:
        times_ns = self._frames["time_ns"]
        span_ns = self._database.execute(
            "SELECT min(time_ns), max(time_ns) FROM frames WHERE camera_id = ?", (self._camera_id,)
        ).fetchone()
        # Blind frames before the first usable one, and after the last, are steps of unknown length too.
        times_s = (np.concatenate([span_ns[:1], times_ns, span_ns[1:]]) - span_ns[0]) / 1e9
        picture_px, fruit_px = (
            np.pad((each / self._slide).real, 1, constant_values=np.nan)
            for each in (shifts, self._fruit_shifts())
        )
        travel = measure_travel(np.diff(times_s).clip(1e-6), picture_px, fruit_px)
        places_px = np.append(0, np.cumsum(travel.steps_px))
        first_px, last_px = places_px[[0, -1]]
        if self._ends:
            ends_s = [(end.time_ns - self._placer.lag_ns - span_ns[0]) / 1e9 for end in self._ends]
            first_px, last_px = np.interp(ends_s, times_s, places_px)
        if last_px <= first_px:
            raise _Unknown("The picture did not travel between the track's start and end. Check the clock.")
        px_per_m = float(last_px - first_px) / self._length_m
        self._check(px_per_m, travel.unsure_px / px_per_m)
        return (places_px[1:-1] - first_px) / px_per_m, px_per_m

    def _fruit_shifts(self) -> np.ndarray:
        centres: dict[int, dict[int, complex]] = defaultdict(dict)
        for frame_id, track, x, y in self._database.execute(
            _FRUIT, {"camera": self._camera_id, "edge": _EDGE_PX}
        ):
            centres[frame_id][track] = complex(x, y)
        shifts, ids = np.full(len(self._frames) - 1, np.nan, complex), self._frames["id"].tolist()
        for step in range(len(shifts)):
            before, after = centres[ids[step]], centres[ids[step + 1]]
            if moves := [((after[each] - before[each]) / self._slide).real for each in before.keys() & after]:
                shifts[step] = np.median(moves) * self._slide
        return shifts

    def _check(self, px_per_m: float, unsure_m: float) -> None:
        size = int(self._frames["width"][0]), int(self._frames["height"][0])
        by_mount = self._placer.px_per_m(Pose(0, 0.0, 0.0), size)
        ratio = px_per_m / by_mount if by_mount else None
        fix = "Correct the length, or record the row again from one end to the other, once."
        if ratio and not 1 / _MOST_DISAGREEMENT < ratio < _MOST_DISAGREEMENT:
            raise _Unknown(
                f"By the camera's distance and lens, the picture travelled {ratio * self._length_m:,.0f} m "
                f"along a row of {self._length_m:,.0f} m. {fix}"
            )
        widths_cm = [100 * (x1 - x0) / px_per_m for _, _, x0, _, x1, _, _ in self._bunches]
        if not ratio and widths_cm and not _BUNCH_CM[0] < (usual_cm := np.median(widths_cm)) < _BUNCH_CM[1]:
            raise _Unknown(
                f"In a row of {self._length_m:,.0f} m, a bunch would be {usual_cm:,.1f} cm wide. {fix}"
            )
        # A mount that gives the same length bears out what was not measured.
        if unsure_m > _MOST_UNSURE * self._length_m and not (ratio and abs(ratio - 1) < _MOST_UNSURE):
            raise _Unknown(
                f"The picture's travel was lost for about {unsure_m:,.0f} m of the row. "
                "Survey it again more slowly, with the camera square to the fruit and its view clear."
            )

    def log(self, is_reversed: bool) -> None:
        """A bunch on a doubted frame stays unknown."""
        frames, database = self._frames, self._database
        way, start_m = (-1, self._length_m) if is_reversed else (1, 0.0)
        middles_m = start_m + way * self._places_m
        halves_m = np.maximum(
            abs(self._slide.real) * frames["width"], abs(self._slide.imag) * frames["height"]
        )
        halves_m /= 2 * self._px_per_m
        spans = zip(
            (middles_m - halves_m).tolist(),
            (middles_m + halves_m).tolist(),
            frames["id"].tolist(),
            strict=True,
        )
        database.executemany("UPDATE frames SET from_m = ?, to_m = ? WHERE id = ?", spans)
        placed = []
        for bunch_id, frame_id, x0, y0, x1, y1, doubt in self._bunches:
            if not doubt:
                at = frames["id"].searchsorted(frame_id)
                offset = complex(x0 + x1 - frames["width"][at], y0 + y1 - frames["height"][at]) / 2
                along_m = float(middles_m[at] - way * (offset / self._slide).real / self._px_per_m)
                placed.append(
                    (along_m, 100 * (x1 - x0) / self._px_per_m, 100 * (y1 - y0) / self._px_per_m, bunch_id)
                )
        database.executemany(
            "UPDATE bunches SET along_m = ?, width_cm = ?, length_cm = ? WHERE id = ?", placed
        )
        fruit_m = [each[0] for each in placed]
        if fruit_m and (bare_m := max(min(fruit_m), self._length_m - max(fruit_m))) > max(
            _BARE_END * self._length_m, _LEAST_LENGTH_M
        ):
            warning = (
                f"There is no fruit in {bare_m:,.0f} m at one end. If the footage runs past the row there, "
                "every place is shifted: trim it, or give the length that was driven."
            )
            store(database, [rows.EventRow(None, "row_warning", warning, self._camera_id)])

    def track(self) -> Track:
        """A pose for each usable frame, on the straight line between the ends."""
        start, course_deg = self._ends[0], math.degrees(cmath.phase(self._chord)) % 360
        times_ns = self._frames["time_ns"] + self._placer.lag_ns
        speeds = np.gradient(self._places_m) / np.gradient((times_ns - times_ns[0]) / 1e9).clip(1e-6)
        poses = []
        for time_ns, place_m, speed_mps in zip(
            times_ns.tolist(), self._places_m, speeds.tolist(), strict=True
        ):
            step = complex(self._chord * place_m / self._length_m)
            lat, lon = stepped(start.lat, start.lon, step.real, step.imag)
            utc_ns = start.utc_ns and start.utc_ns + time_ns - start.time_ns
            motion = {"speed_mps": abs(speed_mps), "course_deg": course_deg, "heading_deg": course_deg}
            poses.append(replace(start, time_ns=time_ns, utc_ns=utc_ns, lat=lat, lon=lon, **motion))
        return Track(poses, 1e-6)
