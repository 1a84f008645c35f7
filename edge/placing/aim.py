"""Where the camera is and how it points. Vectors are metres north, east and down from the antenna."""

import math
from dataclasses import dataclass, replace

from edge.placing.heading import Heading
from edge.placing.lens import Pair
from edge.placing.mount import SIDE_DEG, Mount
from firmware_bridge.pose import Pose
from firmware_bridge.track import signed_deg

Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]  # forward, right, down

_DOWN = (0.0, 0.0, 1.0)
_STRAIGHT_DOWN = math.sin(math.radians(70))
_GRAZING = math.sin(math.radians(10))
_FARTHEST = 4.0  # times the depth at the middle of the view
_GIMBAL_ERROR_DEG = 1.5
_COURSE_DEG = 30.0
_HEIGHT_ERROR_M = 0.3  # a barometer's drift, and fruit at different heights
_DISTANCE_ERROR = 0.05  # steering and the canopy's depth, as a share of the distance, plus the next
_DISTANCE_ERROR_M = 0.04


@dataclass(frozen=True, slots=True)
class Aim:
    """A camera, and the plane in which the fruit is taken to hang: a wall beside it, or a level below it."""

    origin: Vector
    axes: Axes
    normal: Vector  # of the plane, pointing away from the camera
    gap_m: float  # from the camera to the plane
    gap_error_m: float
    yaw_error_deg: float
    origin_error_m: float

    @property
    def looks_at_level(self) -> bool:
        return self.normal == _DOWN

    def hit(self, slopes: Pair) -> tuple[Vector, float, bool]:
        """Where a ray meets the plane, its depth along the axis, and False if it was cut off short of it."""
        ray = combined(self.axes, (1.0, *slopes))
        approach, least = dot(ray, self.normal), dot(self.axes[0], self.normal) / _FARTHEST
        depth_m = self.gap_m / max(approach, least)
        x, y, z = self.origin
        return (x + depth_m * ray[0], y + depth_m * ray[1], z + depth_m * ray[2]), depth_m, approach >= least


def aim_camera(mount: Mount, pose: Pose, heading: Heading | None) -> Aim | None:
    """None when the mount and the pose together do not say where the camera looks, or how far."""
    facing_deg = mount.facing_deg
    if _tag_gives_way(pose, heading, facing_deg):
        pose = replace(pose, gimbal_yaw_deg=None)
    if pose.gimbal_yaw_deg is not None:
        yaw_deg, yaw_error_deg = pose.gimbal_yaw_deg, _GIMBAL_ERROR_DEG
    elif heading is not None and facing_deg is not None:
        yaw_deg, yaw_error_deg = heading.deg + facing_deg, heading.error_deg
    else:
        return None

    lever = (mount.forward_m, mount.right_m, mount.down_m)
    lever_m = math.hypot(mount.forward_m, mount.right_m)
    body = _axes(heading.deg if heading else 0.0, pose.pitch_deg or 0.0, pose.roll_deg or 0.0)
    if heading is None:
        origin, origin_error_m = (0.0, 0.0, mount.down_m), lever_m
    else:
        origin, origin_error_m = combined(body, lever), lever_m * math.radians(heading.error_deg)

    if mount.stabilised or pose.gimbal_yaw_deg is not None or pose.gimbal_pitch_deg is not None:
        pitch_deg = -mount.tilt_deg if pose.gimbal_pitch_deg is None else pose.gimbal_pitch_deg
        axes = _axes(yaw_deg, pitch_deg, (pose.gimbal_roll_deg or 0.0) + mount.roll_deg)
    else:
        forward, right, down = _axes(facing_deg or 0.0, -mount.tilt_deg, mount.roll_deg)
        axes = combined(body, forward), combined(body, right), combined(body, down)

    if pose.gimbal_yaw_deg is None and heading is not None and mount.side:
        yaw_deg = (
            heading.deg + SIDE_DEG[mount.side]
        )  # the row runs along the vehicle, however the camera pans
    plane = _fruit_plane(mount, pose, origin, axes[0], yaw_deg)
    return None if plane is None else Aim(origin, axes, *plane, yaw_error_deg, origin_error_m)


def _tag_gives_way(pose: Pose, heading: Heading | None, facing_deg: float | None) -> bool:
    """A yaw without a pitch is no gimbal's but a photo's compass tag, which often holds the course."""
    if pose.gimbal_yaw_deg is None or pose.gimbal_pitch_deg is not None:
        return False
    is_course = heading is not None and abs(signed_deg(pose.gimbal_yaw_deg - heading.deg)) < _COURSE_DEG
    return facing_deg is not None or is_course


def _fruit_plane(
    mount: Mount, pose: Pose, origin: Vector, axis: Vector, wall_deg: float
) -> tuple[Vector, float, float] | None:
    """Of the planes that are known, the one that the camera faces most squarely."""
    planes = []
    if mount.fruit_height_m is not None and pose.height_m is not None:
        above_m = pose.height_m - origin[2] - mount.fruit_height_m
        if above_m > _HEIGHT_ERROR_M:
            planes.append((_DOWN, above_m, _HEIGHT_ERROR_M))
    if mount.distance_m is not None:
        wall = (math.cos(math.radians(wall_deg)), math.sin(math.radians(wall_deg)), 0.0)
        error_m = _DISTANCE_ERROR_M + _DISTANCE_ERROR * mount.distance_m
        planes.append((_DOWN if axis[2] > _STRAIGHT_DOWN else wall, mount.distance_m, error_m))
    plane = max(planes, key=lambda plane: dot(axis, plane[0]), default=None)
    return plane if plane and dot(axis, plane[0]) > _GRAZING else None


def _axes(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Axes:
    """Of a body turned by yaw, then pitch, then roll. Plain floats are ten times faster here than numpy."""
    yaw, pitch, roll = math.radians(yaw_deg), math.radians(pitch_deg), math.radians(roll_deg)
    cy, sy, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    cr, sr = math.cos(roll), math.sin(roll)
    return (
        (cy * cp, sy * cp, -sp),
        (cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr),
        (cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr),
    )


def combined(axes: Axes, amounts: Vector) -> Vector:
    (forward, right, down), (a, b, c) = axes, amounts
    return (
        a * forward[0] + b * right[0] + c * down[0],
        a * forward[1] + b * right[1] + c * down[1],
        a * forward[2] + b * right[2] + c * down[2],
    )


def dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]
