"""The place, size and position error of a bunch, and the ground that a frame shows."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edge.placing.aim import Aim, aim_camera, dot
from edge.placing.earth import stepped
from edge.placing.heading import Heading
from edge.placing.lens import Pair, ray_slopes
from edge.placing.mount import Mount
from firmware_bridge.pose import Pose

Placement = Literal["bunch", "view", "vehicle"]
Box = tuple[float, float, float, float]

# Root mean squares. A data sheet's "2.5 m CEP" is a median, and comes to 3 m.
_TYPICAL_ERROR_M = {"rtk_fixed": 0.03, "rtk_float": 0.5, "dgps": 2.0, "gps": 3.0, None: 3.0}
_STAMPED_BY_CAMERA = ("photos", "srt")
_KNOWN_LAG_ERROR_S, _UNKNOWN_LAG_ERROR_S = 0.02, 0.15
_TILT_ERROR_DEG = 1.5
_LEAST_ACROSS = 0.3  # looking more nearly ahead, the picture grows more than it slides
_WIDE_LENS_SLOPE = 1.0  # at the edge of a 90° view; bounds the error when the lens is unknown


@dataclass(frozen=True, slots=True)
class Viewpoint:
    pose: Pose | None
    heading: Heading | None
    frame_size: tuple[int, int]


class Place(NamedTuple):
    lat: float | None = None
    lon: float | None = None
    placement: Placement | None = None
    position_error_m: float | None = None  # the radius that holds the truth 95 times in 100
    width_cm: float | None = None
    length_cm: float | None = None


@dataclass(frozen=True, slots=True)
class Footprint:
    """Four corners on a level, two ends along a wall, or one point if the view's extent is unknown."""

    pose: Pose
    placement: Placement
    points_m: list[Pair]  # north and east of the antenna


class Placer:
    def __init__(self, mount: Mount, position_source: str) -> None:
        self.mount = mount
        lag_s = 0.0 if position_source in _STAMPED_BY_CAMERA else mount.gps_lag_s
        self.knows_lag = lag_s is not None
        self.lag_ns = round(1e9 * (lag_s or 0))  # a frame's pose is this much later on the track
        self._lag_error_s = _UNKNOWN_LAG_ERROR_S if lag_s is None else _KNOWN_LAG_ERROR_S

    def place(self, viewpoint: Viewpoint, box: Box) -> Place:
        pose = viewpoint.pose
        if pose is None:
            return Place()
        vehicle = Place(pose.lat, pose.lon, "vehicle", self._error_m(pose))
        aim = aim_camera(self.mount, pose, viewpoint.heading)
        if aim is None:
            return vehicle
        x0, y0, x1, y1 = box
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        slopes = ray_slopes(self.mount, viewpoint.frame_size, [(x, y), (x0, y), (x1, y), (x, y0), (x, y1)])
        point, depth_m, reached = aim.hit(slopes[0] if slopes else (0.0, 0.0))
        if not reached:
            return vehicle
        lat, lon = stepped(pose.lat, pose.lon, point[0], point[1])
        errors_m = _aiming_errors_m(aim, point)
        if slopes is None:
            width, height = viewpoint.frame_size
            off_axis = math.hypot(x - width / 2, (y - height / 2) * aim.axes[0][2]) / (width / 2)
            unknown_m = depth_m * _WIDE_LENS_SLOPE * off_axis
            return Place(lat, lon, "view", self._error_m(pose, *errors_m, unknown_m / 2))
        _, left, right, top, bottom = slopes
        width_cm, length_cm = (100 * depth_m * math.dist(*ends) for ends in ((left, right), (top, bottom)))
        return Place(lat, lon, "bunch", self._error_m(pose, *errors_m), width_cm, length_cm)

    def footprint(self, viewpoint: Viewpoint) -> Footprint | None:
        pose = viewpoint.pose
        if pose is None:
            return None
        aim = aim_camera(self.mount, pose, viewpoint.heading)
        if aim is None:
            return Footprint(pose, "vehicle", [(0.0, 0.0)])
        width, height = viewpoint.frame_size
        outline: list[Pair]
        if aim.looks_at_level:
            outline = [(0, 0), (width, 0), (width, height), (0, height)]
        elif abs(aim.axes[1][2]) < abs(aim.axes[2][2]):
            outline = [(0, height / 2), (width, height / 2)]
        else:  # the camera lies on its side
            outline = [(width / 2, 0), (width / 2, height)]
        slopes = ray_slopes(self.mount, viewpoint.frame_size, outline)
        points_m = [aim.hit(slope)[0][:2] for slope in slopes or [(0.0, 0.0)]]
        return Footprint(pose, "bunch" if slopes else "view", points_m)

    def px_per_m(self, pose: Pose, frame_size: tuple[int, int]) -> float | None:
        """How far a metre of travel shifts fruit in the middle of the picture, if the mount says."""
        nose_deg = pose.course_deg if pose.heading_deg is None else pose.heading_deg
        aim = aim_camera(self.mount, pose, Heading(nose_deg or 0.0, 0.0))
        x, y = frame_size[0] / 2, frame_size[1] / 2
        slopes = ray_slopes(self.mount, frame_size, [(x, y), (x + 1, y)])
        if aim is None or slopes is None:
            return None
        course = math.radians((nose_deg or 0.0) if pose.course_deg is None else pose.course_deg)
        towards = 0.0  # travel along the lens's axis shifts nothing
        if nose_deg is not None or pose.gimbal_yaw_deg is None:
            towards = dot(aim.axes[0], (math.cos(course), math.sin(course), 0.0))
        across = math.sqrt(max(1 - towards**2, 0))
        return across / aim.hit((0.0, 0.0))[1] / math.dist(*slopes) if across > _LEAST_ACROSS else None

    def _error_m(self, pose: Pose, *others_m: float) -> float:
        """Twice the root mean square, which holds 95% of errors along a line and 98% of round ones."""
        receiver_m = _TYPICAL_ERROR_M[pose.quality] * max(pose.hdop or 1, 1)
        if pose.error_m:  # a receiver sees its own scatter but not its drift, so it is believed only so far
            receiver_m = max(pose.error_m, _TYPICAL_ERROR_M[pose.quality] / 2)
        return 2 * math.hypot(receiver_m, self._lag_error_s * (pose.speed_mps or 0), *others_m)


def _aiming_errors_m(aim: Aim, point: tuple[float, float, float]) -> tuple[float, ...]:
    """One horizontal standard deviation for each thing that is imperfectly known."""
    north_m, east_m, down_m = (end - start for end, start in zip(point, aim.origin, strict=True))
    outward_m = math.hypot(north_m, east_m)
    ray = (north_m, east_m, down_m)
    stretch = dot(ray, ray) / aim.gap_m**2  # a slanting ray slides further along the plane as it turns
    tilt_m = aim.gap_m * stretch if aim.looks_at_level else abs(down_m)
    return (
        aim.origin_error_m,
        outward_m * math.radians(aim.yaw_error_deg),
        outward_m * aim.gap_error_m / aim.gap_m,
        tilt_m * math.radians(_TILT_ERROR_DEG),
    )
