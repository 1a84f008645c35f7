"""Writes a track as CSV, one row a fix."""

from collections.abc import Iterable
from operator import attrgetter
from typing import TextIO

from firmware_bridge.pose import NO_TIME, Pose
from firmware_bridge.utc import format_iso

_MEASURES = (
    "altitude_m",
    "height_m",
    "speed_mps",
    "course_deg",
    "heading_deg",
    "pitch_deg",
    "roll_deg",
    "gimbal_yaw_deg",
    "gimbal_pitch_deg",
    "gimbal_roll_deg",
    "error_m",
    "hdop",
)


def write_csv(poses: Iterable[Pose], file: TextIO, flush: bool = False) -> int:
    """Write a header and a row for each pose, and return the number of poses."""
    file.write(f"time,lat,lon,elapsed_s,{','.join(_MEASURES)},satellites,quality,after_loss\n")
    measures_of = attrgetter(*_MEASURES)
    count, first_ns = 0, None
    for pose in poses:
        elapsed_s = ""
        if pose.time_ns != NO_TIME:
            first_ns = pose.time_ns if first_ns is None else first_ns
            elapsed_s = f"{(pose.time_ns - first_ns) / 1e9:.3f}"
        time = "" if pose.utc_ns is None else format_iso(pose.utc_ns)
        measures = ",".join(["" if value is None else f"{value:.3f}" for value in measures_of(pose)])
        satellites = "" if pose.satellites is None else pose.satellites
        file.write(  # no value can need quotes, and the csv module's search for them takes half the time
            f"{time},{pose.lat:.9f},{pose.lon:.9f},{elapsed_s},{measures},"
            f"{satellites},{pose.quality or ''},{pose.after_loss:d}\n"
        )
        count += 1
        if flush:
            file.flush()
    return count
