"""The ground that was seen, in stretches of about a second, and the ground that was passed unseen.

They tell "no fruit" from "not surveyed".
"""

import math
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from edge.placing.earth import apart_m, metres_per_degree, step_between
from edge.placing.lens import Pair
from edge.placing.placer import Footprint, Placement
from edge.survey import Doubt
from firmware_bridge.pose import Pose

_STRETCH_NS = 1_000_000_000
_LEAST_MOVE_M = 0.1  # a parked vehicle adds nothing
WIDEST_GAP_M = 3.0  # between frames whose extent is unknown
_LEG_M = 1.0  # shorter legs would add up a standing receiver's scatter


class Stretch(NamedTuple):
    first_frame_id: int
    last_frame_id: int
    placement: Placement
    geometry: str  # GeoJSON
    doubt: Doubt | None


class Coverage:
    """Takes every frame in order. Ground between two frames that do not overlap is left out."""

    def __init__(self) -> None:
        self._footprints: list[Footprint] = []
        self._first_id: int | None = None  # None: nothing is held but the end of the previous stretch
        self._last_id = self._start_ns = 0
        self._doubt: Doubt | None = None

    def add(self, frame_id: int, footprint: Footprint | None, doubt: Doubt | None = None) -> list[Stretch]:
        if footprint is None:
            return self.close()
        done = [] if doubt == self._doubt else self.close()
        self._doubt = doubt
        if self._footprints:
            previous = self._footprints[-1]
            moved_m = _moved_m(previous, footprint)
            if _kind(previous) != _kind(footprint) or moved_m > reach_m(previous):
                done = self.close()
            elif moved_m < _LEAST_MOVE_M:
                return self._finish_if_due(frame_id, footprint)
        if self._first_id is None:
            self._first_id, self._start_ns = frame_id, footprint.pose.time_ns
        self._footprints.append(footprint)
        return done + self._finish_if_due(frame_id, footprint)

    def close(self) -> list[Stretch]:
        done = self._finish()
        self._footprints = []
        return done

    def _finish_if_due(self, frame_id: int, footprint: Footprint) -> list[Stretch]:
        self._last_id = frame_id
        return self._finish() if footprint.pose.time_ns - self._start_ns >= _STRETCH_NS else []

    def _finish(self) -> list[Stretch]:
        if self._first_id is None:
            return []
        footprints = self._footprints
        placement, geometry = footprints[0].placement, _geometry(footprints)
        stretch = Stretch(self._first_id, self._last_id, placement, geometry, self._doubt)
        self._footprints, self._first_id = footprints[-1:], None
        return [stretch]


class Missed(NamedTuple):
    cause: str
    start_ns: int
    duration_s: float
    distance_m: float


class MissedGround:
    """Takes every frame in order."""

    def __init__(self) -> None:
        self._seen: Footprint | None = None  # the last that showed anything
        self._corner: Pose | None = None  # of the way driven since
        self._last: Pose | None = None
        self._start_ns, self._driven_m = 0, 0.0
        self._cause: str | None = None

    def add(self, footprint: Footprint | None, blind: str | None, after_loss: bool) -> Missed | None:
        if footprint is None:  # what is seen without a fix is unplaced, but not missed
            return None if blind else self.close()
        self._cause = self._cause or blind or ("camera_lost" if after_loss else None)
        self._last = pose = footprint.pose
        if self._corner is None:
            self._corner, self._start_ns = pose, pose.time_ns
        if blind:
            if (leg_m := apart_m(self._corner, pose)) >= _LEG_M:
                self._corner, self._driven_m = pose, self._driven_m + leg_m
            return None
        missed = self._finish(reach_m(self._seen) if self._seen else 0.0)
        self._seen, self._corner, self._last, self._start_ns = footprint, pose, pose, pose.time_ns
        return missed

    def close(self) -> Missed | None:
        return self._finish(0.0)

    def _finish(self, in_view_m: float) -> Missed | None:
        corner, last, driven_m, cause = self._corner, self._last, self._driven_m, self._cause
        self._seen = self._corner = self._last = self._cause = None
        self._driven_m = 0.0
        if corner is None or last is None:
            return None
        missed_m = driven_m + apart_m(corner, last) - in_view_m
        if missed_m < _LEAST_MOVE_M:
            return None
        duration_s = (last.time_ns - self._start_ns) / 1e9
        return Missed(cause or "frames_too_far_apart", self._start_ns, duration_s, round(missed_m, 2))


def _kind(footprint: Footprint) -> tuple[Placement, int]:
    return footprint.placement, len(footprint.points_m)


def _points_from(origin: Footprint, footprint: Footprint) -> list[Pair]:
    north_m, east_m = step_between(origin.pose.lat, origin.pose.lon, footprint.pose.lat, footprint.pose.lon)
    return [(north_m + north, east_m + east) for north, east in footprint.points_m]


def _moved_m(previous: Footprint, footprint: Footprint) -> float:
    return max(map(math.dist, previous.points_m, _points_from(previous, footprint)))


def reach_m(footprint: Footprint) -> float:
    """How far the view can move and still touch this one."""
    points = footprint.points_m
    return min(map(math.dist, points, points[1:]), default=WIDEST_GAP_M)


def _geometry(footprints: list[Footprint]) -> str:
    origin = footprints[0]
    points = [point for footprint in footprints for point in _points_from(origin, footprint)]
    if len(origin.points_m) == 4:
        # With north before east, OpenCV's clockwise is GeoJSON's anticlockwise.
        hull = cv2.convexHull(np.array(points, np.float32), clockwise=True).reshape(-1, 2).tolist()
        points = [(north, east) for north, east in [*hull, hull[0]]]
    elif len(origin.points_m) == 2:
        end = max(points, key=lambda point: math.dist(point, points[-1]))
        points = [end, max(points, key=lambda point: math.dist(point, end))]
    north_scale, east_scale = metres_per_degree(origin.pose.lat)
    # Longitude is left to run past 180°, so that a stretch on that meridian does not span the globe.
    line = [
        (round(origin.pose.lon + east / east_scale, 8), round(origin.pose.lat + north / north_scale, 8))
        for north, east in points
    ]
    geometry: dict[str, object]
    if len(origin.points_m) == 4:
        geometry = {"type": "Polygon", "coordinates": [line]}
    elif len(line) > 1:
        geometry = {"type": "LineString", "coordinates": line}
    else:
        geometry = {"type": "Point", "coordinates": line[0]}
    return msgspec.json.encode(geometry).decode()
