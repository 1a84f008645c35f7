"""Checks of the mount, and of how fast the vehicle may go with it."""

import math
import statistics
from dataclasses import dataclass

from edge.appliance.doctor.finding import Finding, failed, not_checked, ok, warning
from edge.appliance.doctor.sample import CameraSample
from edge.cameras import CameraSettings
from edge.placing import Heading, Mount, aim_camera, mount_warnings, ray_slopes
from firmware_bridge.pose import Pose

MAX_STEP_VIEWS = 1 / 3  # between two frames; the tracker follows up to 0.4
_SPARE_TIME = 0.8  # the rest is for the camera's thread, the receiver and the log


@dataclass(frozen=True)
class Span:
    """The size of the view at the distance of the fruit."""

    along_m: float  # in the direction of travel
    px_per_m: float


def view_span(mount: Mount, size: tuple[int, int], pose: Pose | None) -> Span | None:
    """The view's size from a level vehicle. None if the mount does not tell."""
    width, height = size
    gimbal = pose is not None and pose.gimbal_yaw_deg is not None and mount.facing_deg is None
    level = Pose(0, 0, 0, height_m=pose.height_m if pose else None, gimbal_yaw_deg=90 if gimbal else None)
    aim = aim_camera(mount, level, Heading(0, 0))
    slopes = ray_slopes(
        mount, size, [(0, height / 2), (width, height / 2), (width / 2, 0), (width / 2, height)]
    )
    if aim is None or slopes is None:
        return None
    depth_m = aim.hit((0, 0))[1]
    width_m, height_m = depth_m * math.dist(*slopes[:2]), depth_m * math.dist(*slopes[2:])
    _, right, down = aim.axes
    return Span(width_m if abs(right[0]) >= abs(down[0]) else height_m, width / width_m)


def unset_keys(mount: Mount, pose: Pose | None) -> list[str]:
    known = {
        "side": mount.facing_deg is not None or (pose is not None and pose.gimbal_yaw_deg is not None),
        "distance": mount.distance_m is not None or mount.fruit_height_m is not None,
        "hfov": mount.hfov_deg is not None or mount.intrinsics is not None,
    }
    return [key for key, is_known in known.items() if not is_known]


def check_mount(mount: Mount, sample: CameraSample, span: Span | None, pose: Pose | None) -> Finding:
    if missing := unset_keys(mount, pose):
        return failed(
            "mount",
            f"Not set: {', '.join(missing)}. Bunches would get no size, and only a rough place.",
            "Measure them, and set them on the page or in the config.",
        )
    if sample.size and (faults := mount_warnings(mount, sample.size, sample.forward)):
        return failed("mount", faults[0].partition(". ")[0] + ".", "Correct it on the page or in the config.")
    if mount.distance_m is None and pose is not None and pose.height_m is None:
        return failed("mount", "fruit_height_m needs a height, which the source lacks.", "Set distance.")
    if sample.size and span is None and mount.distance_m is not None:
        return warning("mount", "The camera hardly faces the fruit.", "Check pan_deg and tilt_deg.")
    found = f"The view spans {span.along_m:.2f} m of row." if span else "Its keys are set."
    if mount.side and sample.forward is None:
        found += " The side is confirmed only when the vehicle drives during the check."
    return ok("mount", found)


def check_speed(
    sample: CameraSample, span: Span | None, settings: CameraSettings, cameras: int, live: bool
) -> Finding:
    """The top speed that the board, the camera's rate and blur allow, against `speed_kmh`."""
    frame_s = cameras * statistics.median(sample.frame_s) / _SPARE_TIME
    found = f"This board examines {1 / frame_s:.0f} frames/s" + (" of each camera." if cameras > 1 else ".")
    if span is None:
        return not_checked("speed", f"{found} A top speed needs side, distance and hfov.")
    step_m = MAX_STEP_VIEWS * span.along_m
    rating_s_per_m = 0.0
    if sample.rating_s:
        bunches_per_m = statistics.fmean(sample.bunches) / span.along_m
        rating_s_per_m = cameras * bunches_per_m * statistics.median(sample.rating_s) / _SPARE_TIME
    board_mps = 1 / (frame_s / step_m + rating_s_per_m)
    limits_mps = {("the board", "Use smaller frames or more threads, or cool it."): board_mps}
    if live and sample.rate_hz:
        limits_mps["the camera's rate", "Raise rate_hz, or move the camera back."] = step_m * sample.rate_hz
    if live and (exposure_us := settings.controls().exposure_us):
        limits_mps["blur", "Shorten exposure_us, and add light."] = 1000 * settings.max_blur_mm / exposure_us
    (limit, fix), top_mps = min(limits_mps.items(), key=lambda each: each[1])
    top_kmh = round(3.6 * top_mps, 1)
    found += f" Top speed {top_kmh:g} km/h, set by {limit}."
    if not sample.rating_s:
        found += " Rating the fruit was not timed, and will slow the board."
    if top_kmh < round(settings.speed_kmh, 1):
        return failed("speed", f"{found} speed_kmh is {settings.speed_kmh:g}.", f"{fix} Or go slower.")
    return ok("speed", found)
